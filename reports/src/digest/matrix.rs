//! Runs laid out as servers by revision and transport.

use std::collections::{BTreeSet, HashMap};

use super::group_by;
use crate::model::Run;

pub struct Matrix<'a> {
    /// Revision and transport, oldest revision first.
    pub columns: Vec<(&'a str, &'a str)>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub first: &'a Run,
    /// For each column, the index of its run.
    pub cells: Vec<Option<usize>>,
}

impl<'a> Matrix<'a> {
    /// One server has a different target for each transport, so targets share a row if they give
    /// the same name and version and no transport is in both.
    pub fn new(runs: &'a [Run]) -> Self {
        let column_of = |run: &'a Run| (run.revision.as_str(), run.transport.as_str());
        let columns = Vec::from_iter(runs.iter().map(column_of).collect::<BTreeSet<_>>());
        let mut rows: Vec<Row> = Vec::new();
        let servers = group_by(runs.iter().enumerate(), |(_, run)| (run.server(), &run.server_version));
        for runs_of_server in servers.into_values() {
            let mut own_rows: Vec<(Row, HashMap<&str, &str>)> = Vec::new();
            for (index, run) in runs_of_server {
                let column = columns.partition_point(|column| *column < column_of(run));
                let fitting = own_rows.iter().position(|(row, targets)| {
                    let target = targets.get(run.transport.as_str());
                    row.cells[column].is_none() && target.is_none_or(|it| *it == run.target)
                });
                let position = fitting.unwrap_or_else(|| {
                    let row = Row { first: run, cells: vec![None; columns.len()] };
                    own_rows.push((row, HashMap::new()));
                    own_rows.len() - 1
                });
                let (row, targets) = &mut own_rows[position];
                row.cells[column] = Some(index);
                targets.insert(&run.transport, &run.target);
            }
            rows.extend(own_rows.into_iter().map(|(row, _)| row));
        }
        Self { columns, rows }
    }
}
