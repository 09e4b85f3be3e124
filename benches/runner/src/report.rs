//! The results, as a table or as JSON.

use serde_json::json;

use crate::suite::{BLACKOPS, Case};

/// Each contestant's median in one case.
pub struct Standing {
    pub case: &'static Case,
    pub medians: Vec<(&'static str, f64)>,
}

impl Standing {
    fn median_of(&self, contestant: &str) -> Option<f64> {
        self.medians.iter().find(|(name, _)| *name == contestant).map(|&(_, median)| median)
    }

    fn best_peer(&self) -> Option<(&'static str, f64)> {
        let peers = self.medians.iter().copied().filter(|(name, _)| *name != BLACKOPS);
        peers.max_by(|a, b| self.case.figure.ratio(a.1, b.1).total_cmp(&1.0))
    }

    /// Above 1 when BlackOps is better. Cut rather than rounded, so that it never overstates.
    fn ratio(&self) -> Option<f64> {
        let ratio = self.case.figure.ratio(self.median_of(BLACKOPS)?, self.best_peer()?.1);
        Some((ratio * 100.0).floor() / 100.0)
    }

    fn format(&self, value: f64) -> String {
        format!("{value:.*}", self.case.figure.decimals)
    }

    /// One line, with `null` for whatever was not measured.
    pub fn json(&self) -> String {
        let number = |value: Option<f64>| value.map_or("null".into(), |value| self.format(value));
        let (peer, best) = self.best_peer().unzip();
        format!(
            r#"{{"case":{},"blackops":{},"peer":{},"best_peer":{},"ratio":{}}}"#,
            json!(self.case.name),
            number(self.median_of(BLACKOPS)),
            json!(peer),
            number(best),
            json!(self.ratio()),
        )
    }
}

/// A row for each case and a column for each contestant.
pub fn table(standings: &[Standing]) -> String {
    let column = |title: &str, cell: &dyn Fn(&Standing) -> Option<String>| -> Vec<String> {
        let cells = standings.iter().map(|standing| cell(standing).unwrap_or("-".into()));
        [title.to_owned()].into_iter().chain(cells).collect()
    };
    let mut columns = vec![
        column("case", &|s| Some(s.case.name.into())),
        column("unit", &|s| Some(s.case.figure.unit.into())),
    ];
    for (name, _) in standings.iter().flat_map(|standing| &standing.medians) {
        if columns.iter().all(|column| column[0] != *name) {
            columns.push(column(name, &|s| s.median_of(name).map(|median| s.format(median))));
        }
    }
    columns.push(column("ratio", &|s| s.ratio().map(|ratio| format!("{ratio:.2}"))));

    let mut lines = vec![String::new(); standings.len() + 1];
    for column in columns {
        let width = column.iter().map(String::len).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(column) {
            *line += &match line.is_empty() {
                true => format!("{cell:<width$}"),
                false => format!("  {cell:>width$}"),
            };
        }
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suites;

    fn json(case: &str, medians: &[(&'static str, f64)]) -> String {
        let mut cases = suites::ALL.iter().flat_map(|suite| suite.cases);
        let case = cases.find(|candidate| candidate.name == case).unwrap();
        Standing { case, medians: medians.to_vec() }.json()
    }

    #[test]
    fn a_ratio_above_one_always_favours_blackops() {
        let medians = [(BLACKOPS, 8.0), ("low", 2.0), ("high", 4.0)];
        assert_eq!(
            json("pg_bulk", &medians),
            r#"{"case":"pg_bulk","blackops":8,"peer":"high","best_peer":4,"ratio":2.0}"#
        );
        assert_eq!(
            json("pg_memory", &medians),
            r#"{"case":"pg_memory","blackops":8.0,"peer":"low","best_peer":2.0,"ratio":0.25}"#
        );
    }

    #[test]
    fn what_was_not_measured_is_null() {
        assert_eq!(
            json("pg_bulk", &[(BLACKOPS, 8.0)]),
            r#"{"case":"pg_bulk","blackops":8,"peer":null,"best_peer":null,"ratio":null}"#
        );
    }
}
