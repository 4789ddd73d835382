//! Sends notifications out.

mod command;
mod courier;
mod message;
mod targets;
mod webhook;
