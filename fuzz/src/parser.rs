//! Lines, events and envelopes come out the same however the bytes are cut.

use mcp_assay_core::{
    ledger::Kind,
    wire::{self, Frame, LineReader, LineSplitter, SseDecoder},
};
use serde_json::Value;

pub fn check(bytes: &[u8]) {
    let lines = |chunks: &[&[u8]]| -> Vec<Frame> {
        let mut splitter = LineSplitter::default();
        let frames: Vec<_> = chunks.iter().flat_map(|chunk| splitter.push(chunk)).collect();
        frames.into_iter().chain(splitter.finish()).collect()
    };
    let events = |chunks: &[&[u8]]| -> Vec<Frame> {
        let mut decoder = SseDecoder::default();
        let frames: Vec<_> = chunks.iter().flat_map(|chunk| decoder.push(chunk)).collect();
        frames.into_iter().chain(decoder.finish()).collect()
    };
    let (whole_lines, whole_events) = (lines(&[bytes]), events(&[bytes]));
    for size in [1, 2, 1 + usize::from(bytes.last().copied().unwrap_or_default())] {
        let chunks: Vec<_> = bytes.chunks(size).collect();
        assert_eq!(lines(&chunks), whole_lines, "lines in chunks of {size}");
        assert_eq!(events(&chunks), whole_events, "events in chunks of {size}");
    }

    let mut reader = LineReader::default();
    let mut readings: Vec<_> = whole_lines.iter().flat_map(|line| reader.push(line.bytes.clone())).collect();
    readings.extend(reader.finish());
    let read: Vec<_> = readings.iter().map(|reading| reading.bytes.as_slice()).collect();
    let split: Vec<_> = whole_lines.iter().map(|line| line.bytes.as_slice()).collect();
    assert_eq!(read.join(&b'\n'), split.join(&b'\n'), "no byte is lost or read twice");

    for reading in readings.into_iter().chain(whole_events.into_iter().map(|event| wire::read(event.bytes))) {
        let plain = serde_json::from_slice::<Value>(&reading.bytes).ok();
        if reading.defect.is_none() && !reading.partial {
            assert_eq!(Some(&reading.values[..]), plain.as_ref().map(std::slice::from_ref));
        }
        assert!(plain.is_none() || matches!(reading.defect, None | Some(wire::Defect::Spread)), "JSON is no defect");
        let is_answer = |value: &&Value| value.get("result").is_some();
        assert!(reading.values.iter().filter(is_answer).all(|value| Kind::of(value) == Kind::Response));
        if let Some(name) = wire::duplicate_key(&reading.bytes, &[]) {
            assert!(plain.is_none_or(|value| value.get(&name).is_some()), "{name} is no member");
        }
    }
}
