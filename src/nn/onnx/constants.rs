//! A graph's arrays of numbers: its weights, and the lists from which an exporter works out the size of a resize.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use rten_onnx::onnx::{DataType, GraphProto, TensorProto};

use super::Node;
use crate::nn::NetworkError;

#[derive(Debug, Clone)]
pub struct Array {
    pub dims: Vec<usize>,
    pub values: Vec<f32>,
}

impl Array {
    pub(super) fn list(values: Vec<f32>) -> Self {
        Self { dims: vec![values.len()], values }
    }

    fn of(tensor: &TensorProto) -> Option<Self> {
        let raw = tensor.raw_data.as_ref().map(|raw| raw.borrow());
        let values: Vec<f32> = match (tensor.data_type?, raw) {
            (DataType::FLOAT, None) => tensor.float_data.clone(),
            (DataType::FLOAT, Some(raw)) => raw.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            (DataType::FLOAT16, Some(raw)) => {
                raw.as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).into()).collect()
            }
            (DataType::INT64, None) => tensor.int64_data.iter().map(|&whole| whole as f32).collect(),
            (DataType::INT64, Some(raw)) => {
                raw.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes) as f32).collect()
            }
            _ => return None,
        };
        let dims: Vec<usize> = tensor.dims.iter().map(|&n| n as usize).collect();
        let sound = dims.iter().try_fold(1_usize, |count, &n| count.checked_mul(n)) == Some(values.len());
        (sound && values.iter().all(|value| value.is_finite())).then_some(Self { dims, values })
    }
}

/// The bytes of a tensor that is kept in a file beside the graph's, as `torch.onnx.export` does by default.
fn external_bytes(tensor: &TensorProto, folder: Option<&Path>) -> Result<Vec<u8>, NetworkError> {
    let entry =
        |key: &str| tensor.external_data.iter().find(|entry| entry.key.as_deref() == Some(key))?.value.as_deref();
    let number = |key: &str| entry(key).and_then(|digits| digits.parse::<u64>().ok());
    let location = entry("location").unwrap_or_default();
    let is_within =
        Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let read = |folder: &Path| {
        let mut file = std::fs::File::open(folder.join(location)).ok()?;
        file.seek(SeekFrom::Start(number("offset").unwrap_or(0))).ok()?;
        let mut bytes = Vec::new();
        file.take(number("length").unwrap_or(u64::MAX)).read_to_end(&mut bytes).ok()?;
        number("length").is_none_or(|length| length == bytes.len() as u64).then_some(bytes)
    };
    folder.filter(|_| is_within).and_then(read).ok_or_else(|| NetworkError::NoWeights(location.into()))
}

pub(super) fn initializers(
    graph: &mut GraphProto,
    folder: Option<&Path>,
) -> Result<HashMap<String, Array>, NetworkError> {
    for tensor in graph.initializer.iter_mut().filter(|tensor| !tensor.external_data.is_empty()) {
        tensor.raw_data = Some(external_bytes(tensor, folder)?.into());
    }
    Ok(graph.initializer.iter().filter_map(|tensor| Some((tensor.name.clone()?, Array::of(tensor)?))).collect())
}

/// A place in a list, which ONNX counts from the end where it is negative.
fn place(index: f32, length: usize) -> usize {
    (if index < 0.0 { index + length as f32 } else { index } as usize).min(length)
}

pub(super) fn part_of(list: &[f32], start: f32, end: f32) -> Option<Array> {
    list.get(place(start, list.len())..place(end, list.len())).map(|part| Array::list(part.into()))
}

impl Node<'_> {
    /// The values of an input that is a short list, or one number.
    fn list(&self, slot: usize) -> Option<&[f32]> {
        /// Twice a tensor's axes, as for its padding.
        const LONGEST: usize = 10;
        self.constant(slot).ok().map(|array| &array.values[..]).filter(|values| values.len() <= LONGEST)
    }

    /// The result of a node whose inputs are all constants, where it is one that exporters use for sizes.
    pub(super) fn folded(&self) -> Option<Array> {
        match self.kind() {
            "Constant" => match self.proto.attribute.first()? {
                given if given.t.is_some() => Array::of(given.t.as_ref()?),
                given if !given.ints.is_empty() => Some(Array::list(given.ints.iter().map(|&n| n as f32).collect())),
                given => Some(Array::list(vec![given.i? as f32])),
            },
            "Identity" => self.constant(0).ok().cloned(),
            "Cast" if self.integer("to") == Some(1) => self.constant(0).ok().cloned(),
            "Cast" => Some(Array::list(self.list(0)?.iter().map(|value| value.trunc()).collect())),
            "Unsqueeze" | "Squeeze" | "Reshape" => Some(Array::list(self.list(0)?.into())),
            "Concat" => {
                let lists: Option<Vec<_>> = (0..self.proto.input.len()).map(|slot| self.list(slot)).collect();
                Some(Array::list(lists?.concat()))
            }
            "Gather" => {
                let list = self.list(0)?;
                let picked = self.list(1)?.iter().map(|&index| list.get(place(index, list.len())).copied());
                picked.collect::<Option<_>>().map(Array::list)
            }
            "Slice" if self.list(4).is_none_or(|steps| steps == [1.0]) => {
                part_of(self.list(0)?, *self.list(1)?.first()?, *self.list(2)?.first()?)
            }
            _ => None,
        }
    }
}
