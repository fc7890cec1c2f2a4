//! "Did you mean", for a name that is not known.

const MIN_LIKENESS: f64 = 0.75;

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|it| (strsim::jaro_winkler(&name.to_lowercase(), &it.to_lowercase()), it));
    scored.filter(|(score, _)| *score >= MIN_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}

/// Serde lists every name that it would have taken. The nearest one says more.
pub fn with_suggestion(message: String) -> String {
    let suggest = || {
        let (_, rest) = message.split_once("unknown field `").or(message.split_once("unknown variant `"))?;
        let (name, rest) = rest.lines().next()?.split_once('`')?;
        let list = rest.split(" at line ").next()?;
        let known = list.strip_prefix(", expected ")?.trim_start_matches("one of ").split([',', ' ', '`']);
        Some(message.replace(
            list,
            &format!("; did you mean `{}`?", nearest(name, known.filter(|it| !["", "or"].contains(it)))?),
        ))
    };
    suggest().unwrap_or(message)
}
