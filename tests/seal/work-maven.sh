# shellcheck shell=bash disable=SC2016
# Maven works offline from the person's repository, and what the agent installs there stays in its seal.

# artifact GROUP NAME: the newest version that the person has.
artifact() {
  local versions=(~/.m2/repository/"${1//.//}/$2"/[0-9]*)
  echo "<groupId>$1</groupId><artifactId>$2</artifactId>"
  echo "<version>$(basename -a "${versions[@]}" | sort -V | tail -n 1)</version>"
}

person() {
  local installed=~/.m2/repository/test/app/1/app-1.jar plugin
  mkdir ~/.m2
  cp -r /usr/share/maven-repo ~/.m2/repository
  find ~/.m2/repository -type l -printf '%P\0' |
    xargs -0I{} cp -L --remove-destination /usr/share/maven-repo/{} ~/.m2/repository/{}
  echo '<settings><offline>true</offline></settings>' >~/.m2/settings.xml

  project app
  mkdir -p src/{main,test}/java
  echo 'class App { static int answer() { return 42; } }' >src/main/java/App.java
  echo 'public class AppTest {
    @org.junit.Test public void answers() { org.junit.Assert.assertEquals(42, App.answer()); } }' >src/test/java/AppTest.java
  cat >pom.xml <<END
<project>
  <modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>app</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source>
    <maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies><dependency>$(artifact junit junit)</dependency></dependencies>
  <build><plugins>$(for plugin in resources compiler surefire jar install; do
    echo "<plugin>$(artifact org.apache.maven.plugins maven-$plugin-plugin)</plugin>"
  done)</plugins></build>
</project>
END
  exits 0 agent 'mvn --batch-mode install'
  says 'Tests run: 1, Failures: 0, Errors: 0'
  exits 0 agent "test -f $installed"
  absent "$installed"
  nothing_waits
}
