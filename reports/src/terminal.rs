use crate::model::Report;

pub fn terminal(report: &Report, _verbose: bool) -> String {
    crate::json(report)
}
