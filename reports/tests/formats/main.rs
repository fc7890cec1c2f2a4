//! Each format, checked through the public API and read back by a real reader where there is one.

mod annotations;
mod badge;
mod compare;
mod html;
mod json;
mod junit;
mod markdown;
mod merge;
mod samples;
mod sarif;
mod terminal;
