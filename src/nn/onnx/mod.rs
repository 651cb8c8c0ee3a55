//! Translates an ONNX graph into steps, one node at a time.

mod attributes;
mod constants;
mod reader;

use std::collections::HashMap;
use std::path::Path;

use rten_onnx::onnx::{AttributeProto, GraphProto, NodeProto};

use super::NetworkError;
use super::graph::{Activation, Convolution, LANES, Network, Operation, Resize, Step, Window};
pub use constants::Array;
use constants::initializers;

/// Beyond any kernel, stride, padding or scale that a real network has.
const MAX_EXTENT: i64 = 64;
const MAX_CHANNELS: usize = 4096;

/// The graph, and the version of the standard's operations that it uses.
fn graph_of(bytes: &[u8]) -> Result<(GraphProto, i64), NetworkError> {
    let model = reader::model(bytes).map_err(|_| NetworkError::NotOnnx)?;
    let standard = model.opset_import.iter().find(|set| set.domain.as_deref().unwrap_or_default().is_empty());
    let opset = standard.and_then(|set| set.version).unwrap_or(i64::MAX);
    Ok((model.graph.ok_or(NetworkError::NotOnnx)?, opset))
}

/// The named arrays of numbers in a file. `folder` holds any data that the file keeps outside itself.
pub fn arrays(bytes: &[u8], folder: Option<&Path>) -> Result<HashMap<String, Array>, NetworkError> {
    initializers(&mut graph_of(bytes)?.0, folder)
}

struct Node<'a> {
    proto: &'a NodeProto,
    constants: &'a HashMap<String, Array>,
    /// Two or three.
    dimensions: usize,
    opset: i64,
    /// The size of the network's input, for which sizes are worked out.
    input_size: [usize; 3],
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

    /// The slope of each channel under zero.
    fn leak(&self, channels: usize) -> Result<Operation, NetworkError> {
        const USUAL_SLOPE: f32 = 0.01;
        let mut slopes = match self.kind() {
            "LeakyRelu" => vec![self.attribute("alpha").and_then(|alpha| alpha.f).unwrap_or(USUAL_SLOPE); channels],
            _ => match self.constant(1)? {
                Array { values, .. } if values.len() == 1 => vec![values[0]; channels],
                // ONNX lines a slope's axes up with the last of the tensor's.
                Array { dims, values }
                    if values.len() == channels && dims.iter().rev().nth(self.dimensions) == Some(&channels) =>
                {
                    values.clone()
                }
                _ => return Err(self.unsupported("a slope that is not one for each channel")),
            },
        };
        slopes.resize(channels.next_multiple_of(LANES), 0.0);
        Ok(Operation::Leak { slopes })
    }

    /// `shape` is its input's, as ONNX lists it. A size to resize to becomes a scale, so that other inputs fit too.
    fn resize(&self, shape: impl FnOnce() -> Result<Vec<f32>, NetworkError>) -> Result<Resize, NetworkError> {
        let listed = match self.constant(3) {
            Ok(sizes) => {
                let scales = sizes.values.iter().zip(shape()?).map(|(to, from)| (to / from, from, to));
                scales.map(|(scale, from, to)| ((from * scale).floor() == *to).then_some(scale)).collect()
            }
            Err(_) => self.constant(2).ok().map(|scales| scales.values.clone()),
        };
        let listed = listed.filter(|s| {
            s.len() == 2 + self.dimensions
                && s[..2] == [1.0; 2]
                && s.iter().all(|s| (0.01..MAX_EXTENT as f32).contains(s))
        });
        let listed = listed.ok_or_else(|| self.unsupported("anything but a spatial scale or size"))?;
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

    /// A tensor's batch, channels and size from z to x.
    fn listed_shape(&self, tensor: usize, node: &Node) -> Result<Vec<f32>, NetworkError> {
        let shape = self.shapes(node.input_size).map_err(|_| node.malformed())?[tensor];
        let spatial = shape.size[..node.dimensions].iter().rev().copied();
        Ok([1, shape.channels].into_iter().chain(spatial).map(|count| count as f32).collect())
    }

    /// Adds a node's steps and returns its tensor. `inputs` are those of its inputs that are not constants.
    fn translate(&mut self, node: &Node, inputs: &[usize]) -> Result<usize, NetworkError> {
        let channels = self.channels
            [*inputs.first().ok_or_else(|| NetworkError::Unsupported(format!("{} on constants", node.kind())))?];
        let operation = match (node.kind(), inputs) {
            ("Dropout", _) if node.proto.input.get(2).is_some_and(|mode| !mode.is_empty()) => {
                return Err(node.unsupported("a training_mode"));
            }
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
            ("Concat", [first, rest @ ..]) if inputs.len() == node.proto.input.len() => {
                let join = |a: usize, &b: &usize| {
                    self.push(Operation::Concatenate, &[a, b], self.channels[a] + self.channels[b])
                };
                return Ok(rest.iter().fold(*first, join));
            }
            ("BatchNormalization", [_]) => node.batch_norm(channels)?,
            ("MaxPool", [_]) => Operation::MaxPool(node.window(node.by_axis("kernel_shape", 0, 1)?)?),
            ("Resize", &[input]) => Operation::Resize(node.resize(|| self.listed_shape(input, node))?),
            ("LeakyRelu" | "PRelu", [_]) => node.leak(channels)?,
            // Before opset 13 it ran over the spatial axes too, and it runs over the last where no axis is given.
            ("Softmax", [_]) if node.opset >= 13 && node.integer("axis").is_some() => Operation::Softmax,
            ("GlobalAveragePool", [_]) => Operation::Mean { spread: false },
            ("Add", &[_, second]) if self.channels[second] == channels => Operation::Add,
            ("Mul", &[_, second]) if self.channels[second] == channels => Operation::Multiply,
            (kind, _) => return Err(NetworkError::Unsupported(format!("the operation {kind} in this form"))),
        };
        Ok(self.push(operation, inputs, channels))
    }

    /// The graph's steps, with every size worked out for an input of this one.
    fn translated(graph: &Graph, input: &GraphInput, input_size: [usize; 3]) -> Result<Self, NetworkError> {
        let malformed = |part: &str| NetworkError::Malformed(part.into());
        let dimensions = input.sides.len();
        let mut constants = graph.weights.clone();
        let mut network = Self { steps: Vec::new(), channels: vec![input.channels], planar: dimensions == 2 };
        let mut tensors = HashMap::from([(&input.name, 0)]);
        for proto in &graph.proto.node {
            let node = Node { proto, constants: &constants, dimensions, opset: graph.opset, input_size };
            let output = proto.output.first().ok_or_else(|| malformed("graph"))?;
            let inputs: Vec<usize> = proto.input.iter().filter_map(|name| tensors.get(name).copied()).collect();
            let constant = match (node.kind(), &inputs[..]) {
                // One that cannot be read only matters if it is used.
                ("Constant" | "Identity", []) => node.folded(),
                (kind, []) => {
                    Some(node.folded().ok_or_else(|| NetworkError::Unsupported(format!("{kind} on constants")))?)
                }
                ("Shape", &[tensor]) => {
                    let [start, end] =
                        [("start", 0), ("end", i64::MAX)].map(|(name, usual)| node.integer(name).unwrap_or(usual));
                    constants::part_of(&network.listed_shape(tensor, &node)?, start as f32, end as f32)
                }
                _ => {
                    tensors.insert(output, network.translate(&node, &inputs)?);
                    node.check_attributes()?;
                    None
                }
            };
            constants.extend(constant.map(|array| (output.clone(), array)));
        }
        let output = graph.proto.output.first().and_then(|output| tensors.get(output.name.as_ref()?));
        let output = *output.filter(|&&tensor| tensor > 0).ok_or_else(|| malformed("output"))?;
        network.steps.truncate(output);
        network.channels.truncate(output + 1);
        Ok(network)
    }

    fn resizes(&self) -> impl Iterator<Item = Resize> {
        self.steps
            .iter()
            .filter_map(|step| if let Operation::Resize(resize) = step.operation { Some(resize) } else { None })
    }

    /// Reads a network with one input and one output, each batch × channels × two or three spatial axes.
    ///
    /// `folder` holds any weights that the file keeps outside itself.
    pub fn from_onnx(bytes: &[u8], folder: Option<&Path>) -> Result<Self, NetworkError> {
        /// Sides for an input that states none. Any U-Net can halve them as often as it likes.
        const TRIAL_SIDES: [usize; 2] = [192, 384];
        let (mut proto, opset) = graph_of(bytes)?;
        let graph = Graph { weights: initializers(&mut proto, folder)?, proto, opset };
        let input = graph.input().ok_or_else(|| NetworkError::Malformed("input".into()))?;
        let [size, other_size] = TRIAL_SIDES.map(|trial| {
            std::array::from_fn(|axis| input.sides.iter().rev().nth(axis).map_or(1, |side| side.unwrap_or(trial)))
        });
        let network = Self::translated(&graph, &input, size)?;
        let resizes_to_a_size =
            graph.proto.node.iter().any(|node| node.op_type.as_deref() == Some("Resize") && node.input.len() > 3);
        if resizes_to_a_size && !network.resizes().eq(Self::translated(&graph, &input, other_size)?.resizes()) {
            return Err(NetworkError::Unsupported("Resize to a fixed size, on an input of any size".into()));
        }
        Ok(network.fused())
    }
}

struct Graph {
    proto: GraphProto,
    weights: HashMap<String, Array>,
    opset: i64,
}

struct GraphInput {
    name: String,
    channels: usize,
    /// From z to x, and `None` where any will do.
    sides: Vec<Option<usize>>,
}

impl Graph {
    fn input(&self) -> Option<GraphInput> {
        let input = self
            .proto
            .input
            .iter()
            .find(|input| input.name.as_ref().is_some_and(|name| !self.weights.contains_key(name)))?;
        let dims = &input.r#type.as_ref()?.tensor_type.as_ref()?.shape.as_ref()?.dim;
        let stated = |axis: usize| {
            dims[axis].dim_value.map(|count| count as usize).filter(|count| (1..=MAX_CHANNELS).contains(count))
        };
        (4..=5).contains(&dims.len()).then_some(())?;
        Some(GraphInput {
            name: input.name.clone()?,
            channels: stated(1)?,
            sides: (2..dims.len()).map(stated).collect(),
        })
    }
}
