//! Translates an ONNX graph into steps, one node at a time.

use std::collections::HashMap;

use rten_onnx::onnx::{AttributeProto, DataType, GraphProto, ModelProto, NodeProto, TensorProto};

use super::NetworkError;
use super::graph::{Activation, Convolution, LANES, Network, Operation, Resize, Step, Window};

/// Beyond any kernel, stride, padding or scale that a real network has.
const MAX_EXTENT: i64 = 64;
const MAX_CHANNELS: usize = 4096;

#[derive(Debug, Clone)]
pub struct Array {
    pub dims: Vec<usize>,
    pub values: Vec<f32>,
}

impl Array {
    fn of(tensor: &TensorProto) -> Option<Self> {
        let raw = tensor.raw_data.as_ref().map(|raw| raw.borrow());
        let values: Vec<f32> = match (tensor.data_type?, raw) {
            (DataType::FLOAT, None) => tensor.float_data.clone(),
            (DataType::FLOAT, Some(raw)) => raw.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            (DataType::FLOAT16, Some(raw)) => {
                raw.as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).into()).collect()
            }
            _ => return None,
        };
        let dims: Vec<usize> = tensor.dims.iter().map(|&n| n as usize).collect();
        let sound = dims.iter().try_fold(1_usize, |count, &n| count.checked_mul(n)) == Some(values.len());
        (sound && values.iter().all(|value| value.is_finite())).then_some(Self { dims, values })
    }
}

fn graph_of(bytes: &[u8]) -> Result<GraphProto, NetworkError> {
    ModelProto::parse_buf(bytes).ok().and_then(|model| model.graph).ok_or(NetworkError::NotOnnx)
}

fn initializers(graph: &GraphProto) -> HashMap<String, Array> {
    graph.initializer.iter().filter_map(|tensor| Some((tensor.name.clone()?, Array::of(tensor)?))).collect()
}

/// The named arrays of real numbers in a file.
pub fn arrays(bytes: &[u8]) -> Result<HashMap<String, Array>, NetworkError> {
    Ok(initializers(&graph_of(bytes)?))
}

struct Node<'a> {
    proto: &'a NodeProto,
    constants: &'a HashMap<String, Array>,
    /// Two or three.
    dimensions: usize,
}

impl Node<'_> {
    fn kind(&self) -> &str {
        self.proto.op_type.as_deref().unwrap_or_default()
    }

    fn malformed(&self) -> NetworkError {
        NetworkError::Malformed(format!("{} node", self.kind()))
    }

    fn unsupported(&self, what: &str) -> NetworkError {
        NetworkError::Unsupported(format!("{} with {what}", self.kind()))
    }

    fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.proto.attribute.iter().find(|attribute| attribute.name.as_deref() == Some(name))
    }

    fn integer(&self, name: &str) -> Option<i64> {
        self.attribute(name)?.i
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.attribute(name)?.s.as_deref()
    }

    fn constant(&self, slot: usize) -> Result<&Array, NetworkError> {
        self.proto.input.get(slot).and_then(|name| self.constants.get(name)).ok_or_else(|| self.malformed())
    }

    fn by_channel(&self, slot: usize, channels: usize) -> Result<Vec<f32>, NetworkError> {
        let mut values = Some(self.constant(slot)?.values.clone())
            .filter(|values| values.len() == channels)
            .ok_or_else(|| self.malformed())?;
        values.resize(channels.next_multiple_of(LANES), 0.0);
        Ok(values)
    }

    /// Part `part` of an attribute that lists values from z to x, as x, y, z. None is less than `least`, the default.
    fn by_axis(&self, name: &str, part: usize, least: i64) -> Result<[usize; 3], NetworkError> {
        let mut values = [least as usize; 3];
        if let Some(attribute) = self.attribute(name) {
            let listed = attribute.ints.chunks_exact(self.dimensions).nth(part);
            let listed = listed
                .filter(|listed| listed.iter().all(|n| (least..=MAX_EXTENT).contains(n)))
                .ok_or_else(|| self.malformed())?;
            values.iter_mut().zip(listed.iter().rev()).for_each(|(value, &n)| *value = n as usize);
        }
        Ok(values)
    }

    fn window(&self, size: [usize; 3]) -> Result<Window, NetworkError> {
        let unusual = [
            (self.by_axis("dilations", 0, 1)? != [1; 3], "dilations"),
            (self.integer("group").is_some_and(|groups| groups != 1), "groups"),
            (self.integer("ceil_mode").is_some_and(|mode| mode != 0), "ceil_mode"),
            (self.text("auto_pad").is_some_and(|mode| mode != "NOTSET"), "auto_pad"),
            (self.attribute("output_shape").is_some(), "output_shape"),
        ];
        if let Some((_, what)) = unusual.into_iter().find(|unusual| unusual.0) {
            return Err(self.unsupported(what));
        }
        let (before, after) = (self.by_axis("pads", 0, 0)?, self.by_axis("pads", 1, 0)?);
        Ok(Window {
            size,
            stride: self.by_axis("strides", 0, 1)?,
            padding: std::array::from_fn(|a| [before[a], after[a]]),
        })
    }

    fn convolution(&self, transposed: bool, inputs: usize) -> Result<Convolution, NetworkError> {
        let Array { dims, values } = self.constant(1)?;
        if dims.len() != 2 + self.dimensions || dims.contains(&0) {
            return Err(self.malformed());
        }
        let window =
            self.window(std::array::from_fn(|a| if a < self.dimensions { dims[dims.len() - 1 - a] } else { 1 }))?;
        let (taps, outputs) = (window.taps(), dims[usize::from(transposed)]);
        if dims[usize::from(!transposed)] != inputs || outputs > MAX_CHANNELS {
            return Err(self.malformed());
        }
        if transposed && (0..3).any(|a| window.size[a] < window.stride[a]) {
            return Err(self.unsupported("a stride wider than its kernel"));
        }
        let padded = outputs.next_multiple_of(LANES);
        let mut weights = vec![0.0; taps * inputs * padded];
        for (index, &weight) in values.iter().enumerate() {
            let (first, second, tap) = (index / taps / dims[1], index / taps % dims[1], index % taps);
            let (input, output) = if transposed { (first, second) } else { (second, first) };
            weights[(tap * inputs + input) * padded + output] = weight;
        }
        let has_bias = self.proto.input.get(2).is_some_and(|name| !name.is_empty());
        let bias = if has_bias { self.by_channel(2, outputs)? } else { vec![0.0; padded] };
        Ok(Convolution {
            window,
            transposed,
            extra: self.by_axis("output_padding", 0, 0)?,
            inputs,
            outputs,
            weights,
            bias,
            sources: vec![None],
        })
    }

    fn resize(&self) -> Result<Resize, NetworkError> {
        let listed = self.constant(2).ok().map(|scales| &scales.values[..]);
        let listed = listed.filter(|s| {
            s.len() == 2 + self.dimensions
                && s[..2] == [1.0; 2]
                && s.iter().all(|s| (0.01..MAX_EXTENT as f32).contains(s))
        });
        let listed = listed.ok_or_else(|| self.unsupported("anything but constant spatial scales"))?;
        let scales = std::array::from_fn(|a| if a < self.dimensions { listed[listed.len() - 1 - a] } else { 1.0 });
        let mapping = self.text("coordinate_transformation_mode").unwrap_or("half_pixel");
        match (self.text("mode").unwrap_or("nearest"), mapping, self.text("nearest_mode")) {
            ("nearest", "asymmetric", Some("floor")) => Ok(Resize { scales, linear: false, centred: false }),
            ("linear", "half_pixel" | "pytorch_half_pixel" | "asymmetric", _) => {
                Ok(Resize { scales, linear: true, centred: mapping != "asymmetric" })
            }
            (mode, ..) => Err(self.unsupported(&format!("{mode} {mapping} sampling"))),
        }
    }

    fn epsilon(&self) -> f32 {
        self.attribute("epsilon").and_then(|attribute| attribute.f).unwrap_or(1e-5)
    }

    fn batch_norm(&self, channels: usize) -> Result<Operation, NetworkError> {
        let [gain, bias, mean, variance] = [1, 2, 3, 4].map(|slot| self.by_channel(slot, channels));
        let scale: Vec<f32> = gain?
            .iter()
            .zip(variance?)
            .map(|(gain, variance)| gain / (variance + self.epsilon()).max(1e-30).sqrt())
            .collect();
        let shift = bias?.iter().zip(mean?).zip(&scale).map(|((bias, mean), scale)| bias - mean * scale).collect();
        Ok(Operation::Affine { scale, shift, epsilon: 0.0 })
    }
}

impl Network {
    fn push(&mut self, operation: Operation, inputs: &[usize], channels: usize) -> usize {
        self.steps.push(Step { operation, inputs: inputs.into(), activation: Activation::None });
        self.channels.push(channels);
        self.steps.len()
    }

    /// Adds a node's steps and returns its tensor. `inputs` are those of its inputs that are not constants.
    fn translate(&mut self, node: &Node, inputs: &[usize]) -> Result<usize, NetworkError> {
        let channels = self.channels
            [*inputs.first().ok_or_else(|| NetworkError::Unsupported(format!("{} on constants", node.kind())))?];
        let operation = match (node.kind(), inputs) {
            ("Identity" | "Dropout", &[input]) => return Ok(input),
            ("Conv" | "ConvTranspose", [_]) => {
                let convolution = node.convolution(node.kind() != "Conv", channels)?;
                let outputs = convolution.outputs;
                return Ok(self.push(Operation::Convolution(convolution), inputs, outputs));
            }
            ("InstanceNormalization", &[input]) => {
                let moments = self.push(Operation::Mean { spread: true }, inputs, channels);
                let affine = Operation::Affine {
                    scale: node.by_channel(1, channels)?,
                    shift: node.by_channel(2, channels)?,
                    epsilon: node.epsilon().max(1e-30),
                };
                return Ok(self.push(affine, &[input, moments], channels));
            }
            ("Relu" | "Sigmoid", [_]) => {
                let padded = channels.next_multiple_of(LANES);
                let tensor = self.push(
                    Operation::Affine { scale: vec![1.0; padded], shift: vec![0.0; padded], epsilon: 0.0 },
                    inputs,
                    channels,
                );
                self.steps[tensor - 1].activation =
                    if node.kind() == "Relu" { Activation::Relu } else { Activation::Sigmoid };
                return Ok(tensor);
            }
            ("Concat", [first, rest @ ..])
                if node.integer("axis") == Some(1) && inputs.len() == node.proto.input.len() =>
            {
                let join = |a: usize, &b: &usize| {
                    self.push(Operation::Concatenate, &[a, b], self.channels[a] + self.channels[b])
                };
                return Ok(rest.iter().fold(*first, join));
            }
            ("BatchNormalization", [_]) => node.batch_norm(channels)?,
            ("MaxPool", [_]) => Operation::MaxPool(node.window(node.by_axis("kernel_shape", 0, 1)?)?),
            ("Resize", [_]) => Operation::Resize(node.resize()?),
            ("GlobalAveragePool", [_]) => Operation::Mean { spread: false },
            ("Add", &[_, second]) if self.channels[second] == channels => Operation::Add,
            ("Mul", &[_, second]) if self.channels[second] == channels => Operation::Multiply,
            (kind, _) => return Err(NetworkError::Unsupported(format!("the operation {kind} in this form"))),
        };
        Ok(self.push(operation, inputs, channels))
    }

    /// Reads a network with one input and one output, each batch × channels × two or three spatial axes.
    pub fn from_onnx(bytes: &[u8]) -> Result<Self, NetworkError> {
        let graph = graph_of(bytes)?;
        let mut constants = initializers(&graph);
        let malformed = |part: &str| NetworkError::Malformed(part.into());
        let input = graph.input.iter().find_map(|input| {
            let (name, dims) =
                (input.name.as_ref()?, &input.r#type.as_ref()?.tensor_type.as_ref()?.shape.as_ref()?.dim);
            let channels = Some(dims.get(1)?.dim_value? as usize).filter(|n| (1..=MAX_CHANNELS).contains(n))?;
            (!constants.contains_key(name) && (4..=5).contains(&dims.len())).then_some((name, channels, dims.len() - 2))
        });
        let (name, channels, dimensions) = input.ok_or_else(|| malformed("input"))?;
        let mut network = Self { steps: Vec::new(), channels: vec![channels], planar: dimensions == 2 };
        let mut tensors = HashMap::from([(name, 0)]);

        for proto in &graph.node {
            let (node, output) = (
                Node { proto, constants: &constants, dimensions },
                proto.output.first().ok_or_else(|| malformed("graph"))?,
            );
            let inputs: Vec<usize> = proto.input.iter().filter_map(|name| tensors.get(name).copied()).collect();
            let constant = match node.kind() {
                "Constant" => node.attribute("value").and_then(|value| Array::of(value.t.as_ref()?)),
                // PyTorch joins a Resize's scales from two lists.
                "Concat" if inputs.is_empty() => {
                    let lists = (0..proto.input.len()).map(|slot| {
                        node.constant(slot).ok().filter(|list| list.dims.len() == 1).map(|list| &list.values[..])
                    });
                    lists
                        .collect::<Option<Vec<_>>>()
                        .map(|lists| lists.concat())
                        .map(|values| Array { dims: vec![values.len()], values })
                }
                "Identity" | "Cast" if inputs.is_empty() => node.constant(0).ok().cloned(),
                _ => {
                    tensors.insert(output, network.translate(&node, &inputs)?);
                    None
                }
            };
            constants.extend(constant.map(|array| (output.clone(), array)));
        }
        let output =
            graph.output.first().and_then(|output| tensors.get(output.name.as_ref()?)).filter(|&&tensor| tensor > 0);
        let output = *output.ok_or_else(|| malformed("output"))?;
        network.steps.truncate(output);
        network.channels.truncate(output + 1);
        Ok(network.fused())
    }
}
