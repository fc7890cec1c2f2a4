//! JSON made from a fuzzer's bytes, in the words that the code under test knows.

use arbitrary::{Result, Unstructured};
use serde_json::{Value, json};

pub fn value(bytes: &mut Unstructured, words: &[&str], depth: usize) -> Result<Value> {
    let count = |bytes: &mut Unstructured| bytes.int_in_range(0..=3);
    Ok(match bytes.int_in_range(0..=if depth == 0 { 5 } else { 7 })? {
        0 => (*bytes.choose(words)?).into(),
        1 => bytes.int_in_range(-2..=8)?.into(),
        2 => bytes.choose(&[json!(null), json!(true), json!(false), json!(""), json!([]), json!({})])?.clone(),
        3 => (*bytes.choose(&[-32700, -32603, -32602, -32601, -32600, -32042, -32022, -32020, i64::MAX, i64::MIN])?)
            .into(),
        4 => bytes.arbitrary::<f64>()?.into(),
        5 => {
            let length = bytes.int_in_range(0..=12)?.min(bytes.len());
            String::from_utf8_lossy(bytes.bytes(length)?).into()
        }
        6 => (0..count(bytes)?).map(|_| value(bytes, words, depth - 1)).collect::<Result<_>>()?,
        _ => {
            let members = (0..count(bytes)?).map(|_| Ok((*bytes.choose(words)?, value(bytes, words, depth - 1)?)));
            members.collect::<Result<_>>()?
        }
    })
}

/// Replaces, adds or removes one part, at any depth.
pub fn edit(whole: &mut Value, bytes: &mut Unstructured, words: &[&str]) -> Result<()> {
    match (bytes.int_in_range(0..=7)?, &mut *whole) {
        (0..=4, Value::Object(members)) if !members.is_empty() => {
            let index = bytes.choose_index(members.len())?;
            members.values_mut().skip(index).take(1).try_for_each(|member| edit(member, bytes, words))?;
        }
        (0..=4, Value::Array(items)) if !items.is_empty() => {
            let index = bytes.choose_index(items.len())?;
            edit(&mut items[index], bytes, words)?;
        }
        (5, Value::Object(members)) => {
            drop(members.insert((*bytes.choose(words)?).to_owned(), value(bytes, words, 2)?))
        }
        (6, Value::Object(members)) if !members.is_empty() => {
            let mut others = (0..members.len()).map({
                let index = bytes.choose_index(members.len())?;
                move |place| place != index
            });
            members.retain(|_, _| others.next() == Some(true));
        }
        _ => *whole = value(bytes, words, 2)?,
    }
    Ok(())
}
