//! Reads a file's protocol buffers. rten's own reader allocates, or seeks by, whatever a damaged length claims.

use std::io::Cursor;

use rten_onnx::onnx::ModelProto;
use rten_onnx::protobuf::{DecodeMessage, ErrorKind, OwnedValues, ProtobufError, ReadValue, ValueReader};

type Result<T> = std::result::Result<T, ProtobufError>;

struct Bounded<'a> {
    inner: ValueReader<Cursor<&'a [u8]>>,
    length: u64,
}

impl Bounded<'_> {
    fn check(&self, bytes: usize) -> Result<()> {
        let is_in_file = bytes as u64 <= self.length.saturating_sub(self.position());
        if is_in_file { Ok(()) } else { Err(ProtobufError::new(ErrorKind::InvalidVarint)) }
    }
}

impl ReadValue for Bounded<'_> {
    type Types = OwnedValues;

    fn read_i32(&mut self) -> Result<i32> {
        self.inner.read_i32()
    }

    fn read_i64(&mut self) -> Result<i64> {
        self.inner.read_i64()
    }

    fn read_varint(&mut self) -> Result<u64> {
        self.inner.read_varint()
    }

    fn read_bytes(&mut self, bytes: usize) -> Result<Vec<u8>> {
        self.check(bytes)?;
        self.inner.read_bytes(bytes)
    }

    fn read_string(&mut self, bytes: usize) -> Result<String> {
        self.check(bytes)?;
        self.inner.read_string(bytes)
    }

    fn skip(&mut self, bytes: usize) -> Result<()> {
        self.check(bytes)?;
        self.inner.skip(bytes)
    }

    fn position(&self) -> u64 {
        self.inner.position()
    }
}

pub fn model(bytes: &[u8]) -> Result<ModelProto> {
    ModelProto::decode(Bounded { inner: ValueReader::from_buf(bytes), length: bytes.len() as u64 })
}
