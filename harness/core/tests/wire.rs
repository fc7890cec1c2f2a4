//! The message parser gives the same frames however the bytes are cut, and names what is wrong.

use mcp_assay_core::wire::{Defect, Frame, LineReader, LineSplitter, SseDecoder, duplicate_key, read};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

fn stream() -> impl Strategy<Value = Vec<u8>> {
    let pieces = [
        "data: ",
        "data",
        "id: 7",
        "event: x",
        "retry: 5",
        ": note",
        "{\"a\":1}",
        "é",
        "\u{feff}",
        "\n",
        "\r",
        "\r\n",
        "\n\n",
    ];
    proptest::collection::vec(proptest::sample::select(pieces.to_vec()), 0..30).prop_map(|it| it.concat().into_bytes())
}

fn lines(chunks: std::slice::Chunks<u8>) -> Vec<Frame> {
    let mut splitter = LineSplitter::default();
    let frames: Vec<_> = chunks.flat_map(|chunk| splitter.push(chunk)).collect();
    frames.into_iter().chain(splitter.finish()).collect()
}

fn events(chunks: std::slice::Chunks<u8>) -> Vec<Frame> {
    let mut decoder = SseDecoder::default();
    let frames: Vec<_> = chunks.flat_map(|chunk| decoder.push(chunk)).collect();
    frames.into_iter().chain(decoder.finish()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn chunking_changes_nothing(bytes in stream(), size in 1..9_usize) {
        prop_assert_eq!(lines(bytes.chunks(size)), lines(bytes.chunks(usize::MAX)));
        prop_assert_eq!(events(bytes.chunks(size)), events(bytes.chunks(usize::MAX)));
    }
}

#[test]
fn an_event_keeps_its_own_id_and_joins_its_data() {
    let frames = events(b": hello\r\nid: 1\r\ndata:\r\n\r\ndata: {\ndata:}\n\ndata: cut".chunks(usize::MAX));
    let seen: Vec<_> = frames.iter().map(|it| (it.bytes.as_slice(), it.framing.fields().unwrap())).collect();
    assert_eq!((seen[0].0, seen[0].1.id.as_deref()), (&b""[..], Some("1")));
    assert_eq!((seen[1].0, seen[1].1.id.as_deref()), (&b"{\n}"[..], None));
    assert!(seen[2].1.unfinished);
}

#[test]
fn valid_json_that_we_cannot_hold_is_not_malformed() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    for result in [r#""\ud800""#, "1e400", &deep] {
        let reading = read(format!(r#"{{"id":7,"result":{{"a":{result}}}}}"#).into_bytes());
        assert_eq!((reading.defect, reading.partial, &reading.values[0]["id"]), (None, true, &json!(7)));
    }
}

#[test]
fn messages_are_recovered_from_faulty_frames() {
    let message = r#"{"jsonrpc":"2.0"}"#;
    let joined = read(message.repeat(2).into_bytes());
    assert_eq!((joined.defect, joined.values.len()), (Some(Defect::Joined), 2));
    let after_noise = read(format!("\u{feff}Starting...{message}").into_bytes());
    assert!(matches!(after_noise.defect, Some(Defect::NotJson(_))) && after_noise.values.len() == 1);

    let mut reader = LineReader::default();
    let readings: Vec<_> = ["{", r#"  "id": 1"#, "}", r#"{"cut":"#, message]
        .iter()
        .flat_map(|line| reader.push(line.as_bytes().to_vec()))
        .collect();
    assert_eq!((&readings[0].defect, &readings[0].values), (&Some(Defect::Spread), &vec![json!({"id": 1})]));
    assert_eq!((readings[1].values.len(), &readings[2].defect), (0, &None));
}

#[test]
fn a_repeated_key_is_found_only_at_its_path() {
    let text = br#"{"a":{"x":1,"y":2,"x":3},"b":{"x":1}}"#;
    assert_eq!(duplicate_key(text, &["a"]).as_deref(), Some("x"));
    assert_eq!(duplicate_key(text, &["b"]), None);
}

#[test]
fn a_batch_with_a_cut_emoji_keeps_its_members() {
    let reading = read(br#"[{"id":1,"result":{"text":"\ud83d"}},{"id":2,"result":3}]"#.to_vec());
    assert!(reading.partial && reading.defect.is_none());
    assert_eq!(reading.values, [json!([{"id": 1, "result": {}}, {"id": 2, "result": 3}])]);
}
