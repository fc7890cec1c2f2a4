//! Each format, checked through the public API and read back by a real reader where there is one.

mod json;
mod samples;
mod terminal;
