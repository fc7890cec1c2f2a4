//! What each target checks. The ordinary tests include these files too, to replay the seeds.

pub mod arguments;
pub mod cases;
pub mod dispatcher;
mod json;
pub mod parser;
pub mod recording;
pub mod reference;
