//! Every door takes the same spellings of a mode, a type or a verdict.

/// Reads a type from JSON or TOML through its `FromStr`, so that every door takes the same spellings.
macro_rules! deserialize_from_str {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use deserialize_from_str;

/// Finds the variant that `text` names, in any letter case and with or without `_` or `-`.
pub(crate) fn variant_named<T: strum::VariantArray + Copy + Into<&'static str>>(
    what: &str,
    text: &str,
) -> Result<T, String> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.trim().bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    T::VARIANTS.iter().copied().find(|&variant| letters(variant.into()).eq(letters(text))).ok_or_else(|| {
        let names: Vec<&str> = T::VARIANTS.iter().map(|&variant| variant.into()).collect();
        format!("`{text}` is no {what}; expected one of {}", names.join(", "))
    })
}
