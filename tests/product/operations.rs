//! Each operation against a plain reference, on the CPU and on each GPU kernel.
//!
//! Sizes, strides and padding differ on every axis.

use calvaria::nn::{Device, Engine, Kernel, Network, Request};
use calvaria::volume::{Grid, Volume, Voxel};

use crate::support::onnx::Attribute::{Integer, Integers, Text};
use crate::support::onnx::Graph;
use crate::support::{assert_near, assert_says, on_every_executor, quiet};

type Tensor = Vec<Volume<f32>>;

fn numbers(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 2.0 * random.f32() - 1.0).collect()
}

fn tensor(channels: usize, size: [usize; 3]) -> Tensor {
    (0..channels)
        .map(|channel| Volume {
            grid: Grid::centred(size, 1.0),
            values: numbers(size.iter().product(), channel as u64),
        })
        .collect()
}

fn each(channels: usize, size: [usize; 3], value: impl Fn(usize, Voxel) -> f32 + Sync) -> Tensor {
    (0..channels).map(|channel| Volume::from_voxels(Grid::centred(size, 1.0), |voxel| value(channel, voxel))).collect()
}

/// The first `dimensions` of x, y and z, in ONNX's order.
fn listed(values: [usize; 3], dimensions: usize) -> Vec<usize> {
    values[..dimensions].iter().rev().copied().collect()
}

#[track_caller]
fn assert_computes(graph: Graph, inputs: &Tensor, expected: &Tensor) {
    let network = Network::from_onnx(&graph.bytes(), None).unwrap();
    for (kernel, outputs) in on_every_executor(&network, inputs) {
        assert_eq!((outputs.len(), outputs[0].grid.size), (expected.len(), expected[0].grid.size));
        let pairs = outputs.iter().zip(expected).flat_map(|(a, b)| a.values.iter().zip(&b.values));
        let worst = pairs.map(|(a, b)| (a - b).abs() / (1.0 + b.abs())).fold(0.0, f32::max);
        assert!(worst < if kernel == Some(Kernel::Matrix) { 5e-3 } else { 5e-4 }, "{kernel:?} is off by {worst}");
    }
}

#[derive(Clone, Copy)]
struct Convolution {
    dimensions: usize,
    outputs: usize,
    kernel: [usize; 3],
    stride: [usize; 3],
    before: [usize; 3],
    after: [usize; 3],
    /// The output padding of a transposed convolution.
    extra: Option<[usize; 3]>,
}

const SAME: Convolution = Convolution {
    dimensions: 3,
    outputs: 20,
    kernel: [3; 3],
    stride: [1; 3],
    before: [1; 3],
    after: [1; 3],
    extra: None,
};

impl Convolution {
    /// Adds the node, and returns its name and its result.
    fn apply(self, graph: &mut Graph, name: &str, input: &Tensor) -> (String, Tensor) {
        let Self { dimensions, outputs, kernel, stride, before, after, extra } = self;
        let (taps, from) = (Grid::centred(kernel, 1.0), input[0].grid.size);
        let weights: Vec<f32> =
            numbers(outputs * input.len() * taps.voxel_count(), 99).iter().map(|weight| weight / 4.0).collect();
        let bias = numbers(outputs, 98);
        let size = std::array::from_fn(|a| match extra {
            None => (from[a] + before[a] + after[a] - kernel[a]) / stride[a] + 1,
            Some(extra) => (from[a] - 1) * stride[a] + kernel[a] + extra[a] - before[a] - after[a],
        });
        let mut result = each(outputs, size, |output, _| bias[output]);
        // A transposed convolution joins the same pairs of voxels, the other way round.
        let (strided, other) = if extra.is_some() { (from, size) } else { (size, from) };
        for (small, tap) in Grid::centred(strided, 1.0)
            .all()
            .voxels()
            .flat_map(|voxel| taps.all().voxels().map(move |tap| (voxel, tap)))
        {
            let large: Voxel = std::array::from_fn(|a| (small[a] * stride[a] + tap[a]).wrapping_sub(before[a]));
            for (i, o) in (0..input.len())
                .flat_map(|i| (0..outputs).map(move |o| (i, o)))
                .filter(|_| (0..3).all(|a| large[a] < other[a]))
            {
                let (pair, read, written) =
                    if extra.is_some() { (i * outputs + o, small, large) } else { (o * input.len() + i, large, small) };
                result[o][written] += weights[pair * taps.voxel_count() + taps.index(tap)] * input[i][read];
            }
        }
        let channels = if extra.is_some() { vec![input.len(), outputs] } else { vec![outputs, input.len()] };
        let (weights, bias) = (
            graph.constant(&[channels, listed(kernel, dimensions)].concat(), &weights),
            graph.constant(&[outputs], &bias),
        );
        let mut attributes = vec![
            ("strides", Integers(listed(stride, dimensions))),
            ("pads", Integers([listed(before, dimensions), listed(after, dimensions)].concat())),
        ];
        attributes.extend(extra.map(|extra| ("output_padding", Integers(listed(extra, dimensions)))));
        (
            graph.node(if extra.is_some() { "ConvTranspose" } else { "Conv" }, &[name, &weights, &bias], attributes),
            result,
        )
    }

    #[track_caller]
    fn check(self, inputs: usize, size: [usize; 3]) {
        let (mut graph, input) = (Graph::new(inputs, self.dimensions), tensor(inputs, size));
        let expected = self.apply(&mut graph, "x", &input).1;
        assert_computes(graph, &input, &expected);
    }
}

#[test]
fn size_three_convolution_with_few_and_many_channels() {
    SAME.check(1, [27, 6, 5]);
    SAME.check(19, [53, 19, 4]);
    Convolution { kernel: [4; 3], stride: [2; 3], outputs: 96, ..SAME }.check(3, [30, 6, 4]);
    Convolution { outputs: 40, ..SAME }.check(5, [5, 3, 37]);
}

#[test]
fn strided_and_unevenly_padded_convolution() {
    Convolution { kernel: [5, 2, 3], stride: [2, 1, 3], before: [2, 0, 1], after: [1, 1, 2], ..SAME }
        .check(6, [29, 6, 11]);
    Convolution { kernel: [1, 3, 2], stride: [3, 2, 1], before: [0; 3], after: [0; 3], ..SAME }.check(17, [40, 7, 4]);
}

#[test]
fn transposed_convolution() {
    Convolution { kernel: [2; 3], stride: [2; 3], before: [0; 3], after: [0; 3], extra: Some([0; 3]), ..SAME }
        .check(18, [15, 4, 3]);
    Convolution {
        kernel: [3, 4, 2],
        stride: [3, 2, 1],
        before: [1, 2, 0],
        after: [0, 1, 1],
        extra: Some([2, 1, 0]),
        ..SAME
    }
    .check(3, [14, 5, 6]);
}

#[test]
fn two_dimensional_convolutions_keep_their_planes_apart() {
    let planar = Convolution { dimensions: 2, kernel: [3, 3, 1], before: [1, 1, 0], after: [1, 1, 0], ..SAME };
    planar.check(8, [18, 9, 3]);
    Convolution { stride: [2, 1, 1], ..planar }.check(2, [18, 9, 3]);
    Convolution { stride: [1, 2, 1], extra: Some([0, 1, 0]), ..planar }.check(4, [7, 5, 3]);
}

#[test]
fn a_norm_a_sum_and_an_activation_fused_into_a_convolution() {
    let (mut graph, input) = (Graph::new(20, 3), tensor(20, [9, 6, 5]));
    let (name, sums) = SAME.apply(&mut graph, "x", &input);
    let [gain, shift, mean] = [1, 2, 3].map(|seed| numbers(20, seed));
    let variance: Vec<f32> = numbers(20, 4).iter().map(|value| value + 1.5).collect();
    let [a, b, c, d] = [&gain, &shift, &mean, &variance].map(|values| graph.constant(&[20], values));
    let normed = graph.node("BatchNormalization", &[&name, &a, &b, &c, &d], vec![]);
    let added = graph.node("Add", &["x", &normed], vec![]);
    graph.node("Relu", &[&added], vec![]);
    let expected = each(20, [9, 6, 5], |c, v| {
        (input[c][v] + (sums[c][v] - mean[c]) / (variance[c] + 1e-5).sqrt() * gain[c] + shift[c]).max(0.0)
    });
    assert_computes(graph, &input, &expected);
}

#[test]
fn max_pooling_ignores_its_padding() {
    let (mut graph, input) = (Graph::new(5, 3), tensor(5, [9, 7, 8]));
    graph.node(
        "MaxPool",
        &["x"],
        vec![
            ("kernel_shape", Integers(vec![2, 1, 3])),
            ("strides", Integers(vec![3, 1, 2])),
            ("pads", Integers(vec![0, 0, 1, 0, 0, 1])),
        ],
    );
    let window = |[x, y, z]: Voxel| {
        ((2 * x).saturating_sub(1)..(2 * x + 2).min(9)).flat_map(move |x| [[x, y, 3 * z], [x, y, 3 * z + 1]])
    };
    assert_computes(
        graph,
        &input,
        &each(5, [5, 7, 3], |c, voxel| window(voxel).map(|at| input[c][at]).fold(f32::MIN, f32::max)),
    );
}

/// Adds the node, and returns its name and its result.
fn upsample(graph: &mut Graph, name: &str, input: &Tensor, scales: [f32; 3], linear: bool) -> (String, Tensor) {
    let factors = graph.constant(&[5], &[1.0, 1.0, scales[2], scales[1], scales[0]]);
    let [mode, mapping] = if linear { ["linear", "half_pixel"] } else { ["nearest", "asymmetric"] };
    let how =
        vec![("mode", Text(mode)), ("coordinate_transformation_mode", Text(mapping)), ("nearest_mode", Text("floor"))];
    let source =
        |i: usize, a: usize| if linear { (i as f32 + 0.5) / scales[a] - 0.5 } else { (i as f32 / scales[a]).floor() };
    let size = std::array::from_fn(|a| (input[0].grid.size[a] as f32 * scales[a]) as usize);
    let result =
        each(input.len(), size, |c, voxel| input[c].interpolate([0, 1, 2].map(|a| source(voxel[a], a)).into()));
    (graph.node("Resize", &[name, "", &factors], how), result)
}

#[test]
fn nearest_and_linear_upsampling_alone_and_under_a_convolution() {
    for (linear, convolved) in [(false, false), (true, false), (false, true)] {
        let (mut graph, input) = (Graph::new(3, 3), tensor(3, [5, 4, 6]));
        let (name, large) = upsample(&mut graph, "x", &input, [2.0, 1.7, 3.0], linear);
        let expected = if convolved { SAME.apply(&mut graph, &name, &large).1 } else { large };
        assert_computes(graph, &input, &expected);
    }
}

#[test]
fn a_convolution_of_a_skip_link_beside_an_upsampled_tensor_in_either_order() {
    for skip_first in [false, true] {
        let (mut graph, input) = (Graph::new(16, 3), tensor(16, [36, 10, 6]));
        let down = Convolution { outputs: if skip_first { 5 } else { 16 }, stride: [2; 3], ..SAME };
        let (name, small) = down.apply(&mut graph, "x", &input);
        let mut parts = [upsample(&mut graph, &name, &small, [2.0; 3], true), ("x".into(), input.clone())];
        parts.rotate_left(skip_first.into());
        let name = graph.node("Concat", &[&parts[0].0, &parts[1].0], vec![("axis", Integer(1))]);
        let expected = SAME.apply(&mut graph, &name, &parts.map(|part| part.1).concat()).1;
        assert_computes(graph, &input, &expected);
    }
}

#[test]
fn instance_norm_and_a_gate_use_the_volume_in_3d_and_each_plane_in_2d() {
    for dimensions in [2, 3] {
        let (mut graph, input, gain) = (Graph::new(18, dimensions), tensor(18, [7, 5, 40]), numbers(18, 5));
        let constant = graph.constant(&[18], &gain);
        let normed = graph.node("InstanceNormalization", &["x", &constant, &constant], vec![]);
        let mean = graph.node("GlobalAveragePool", &["x"], vec![]);
        let gate = graph.node("Sigmoid", &[&mean], vec![]);
        graph.node("Mul", &[&gate, &normed], vec![]);
        let expected = each(18, [7, 5, 40], |c, voxel| {
            let values = if dimensions == 3 { &input[c].values[..] } else { &input[c].values[35 * voxel[2]..][..35] };
            let mean = values.iter().sum::<f32>() / values.len() as f32;
            let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32;
            ((input[c][voxel] - mean) / (variance + 1e-5).sqrt() + 1.0) * gain[c] / (1.0 + (-mean).exp())
        });
        assert_computes(graph, &input, &expected);
    }
}

#[test]
fn concatenation_of_whole_and_partial_chunks_of_channels() {
    for channels in [5, 16] {
        let (mut graph, input) = (Graph::new(channels, 3), tensor(channels, [6, 5, 4]));
        let (name, other) = SAME.apply(&mut graph, "x", &input);
        graph.node("Concat", &["x", &name], vec![("axis", Integer(1))]);
        assert_computes(graph, &input, &[input.clone(), other].concat());
    }
}

#[test]
fn an_unknown_operation_is_refused_by_name() {
    let mut graph = Graph::new(1, 3);
    graph.node("Erf", &["x"], vec![]);
    assert_says(Network::from_onnx(&graph.bytes(), None).unwrap_err(), "Erf");
}

#[test]
fn leaky_and_parametric_relus_and_a_softmax_over_the_channels() {
    let mut graph = Graph::new(19, 3);
    let input = tensor(19, [7, 5, 4]);
    let slopes = numbers(19, 3);
    let by_channel = graph.constant(&[19, 1, 1, 1], &slopes);
    let leaked = graph.node("LeakyRelu", &["x"], vec![]);
    let steep = graph.node("PRelu", &["x", &by_channel], vec![]);
    let sum = graph.node("Add", &[&leaked, &steep], vec![]);
    graph.node("Softmax", &[&sum], vec![("axis", Integer(1))]);
    let odds =
        |c: usize, voxel: Voxel| (input[c][voxel] * if input[c][voxel] < 0.0 { 0.01 + slopes[c] } else { 2.0 }).exp();
    let expected =
        each(19, [7, 5, 4], |c, voxel| odds(c, voxel) / (0..19).map(|other| odds(other, voxel)).sum::<f32>());
    assert_computes(graph, &input, &expected);
}

#[test]
fn a_resize_to_another_tensors_size_is_a_scale_and_one_to_a_fixed_size_is_refused() {
    let input = tensor(3, [8, 6, 4]);
    let resized = |sizes: fn(&mut Graph) -> String| {
        let mut graph = Graph::new(3, 3);
        let (name, small) = Convolution { outputs: 3, stride: [2; 3], ..SAME }.apply(&mut graph, "x", &input);
        let sizes = sizes(&mut graph);
        graph.node("Resize", &[&name, "", "", &sizes], vec![("mode", Text("linear"))]);
        (graph, upsample(&mut Graph::new(3, 3), "", &small, [2.0; 3], true).1)
    };
    let (graph, expected) = resized(|graph| graph.node("Shape", &["x"], vec![]));
    assert_computes(graph, &input, &expected);
    let fixed = resized(|graph| graph.constant(&[5], &[1.0, 3.0, 48.0, 48.0, 48.0])).0;
    assert_says(Network::from_onnx(&fixed.bytes(), None).unwrap_err(), "Resize to a fixed size");
}

#[test]
fn an_attribute_that_is_not_honoured_is_refused_by_name() {
    let mut graph = Graph::new(1, 3);
    let scales = graph.constant(&[5], &[1.0, 1.0, 0.5, 0.5, 0.5]);
    graph.node("Resize", &["x", "", &scales], vec![("mode", Text("linear")), ("antialias", Integer(1))]);
    assert_says(Network::from_onnx(&graph.bytes(), None).unwrap_err(), "antialias");
}

#[test]
fn weights_are_read_from_a_file_beside_the_graph() {
    let folder = tempfile::tempdir().unwrap();
    let mut graph = Graph::new(1, 3);
    let weights = graph.external(&[1, 1, 1, 1, 1], &[3.0], &folder.path().join("network.onnx.data"));
    graph.node("Conv", &["x", &weights], vec![]);
    let bytes = graph.bytes();
    assert_says(Network::from_onnx(&bytes, None).unwrap_err(), "network.onnx.data");
    let network = Network::from_onnx(&bytes, Some(folder.path())).unwrap();
    let input = tensor(1, [3, 2, 2]);
    let output = Engine::new(Device::Cpu).unwrap().run(&network, Request::new(&input, "", &quiet())).unwrap();
    assert_near(output[0].values[5], 3.0 * input[0].values[5], 1e-6);
}
