//! How the CPU executor stores one plane of a tensor.

use bytemuck::{Pod, Zeroable};

use super::winograd;
use crate::nn::graph::{LANES, Network, Operation, Shape, Step};

/// Sixteen channels of one voxel: a cache line, and an AVX-512 register.
#[derive(Clone, Copy, Pod, Zeroable, Default)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LANES]);

pub fn lines(values: &[f32]) -> Vec<Line> {
    values.as_chunks().0.iter().map(|&line| Line(line)).collect()
}

pub type Plane = Vec<Line>;

/// Rows of outputs that one job computes. It is also the height of a Winograd tile.
pub const BAND: usize = 4;
/// Voxels, or Winograd tiles, that the kernel computes at once.
pub const GROUP: usize = 12;

/// Lines by row, chunk of sixteen channels, and x. A border of zeros spares the kernels every test of x and y.
#[derive(Clone, Copy)]
pub struct Layout {
    pub shape: Shape,
    pub chunks: usize,
    /// The floats of a voxel in a chunk. It is a whole line, but for an input of a few channels, which is packed.
    pub lanes: usize,
    border: usize,
    /// Lines from one chunk of a row to the next.
    pub pitch: usize,
    /// What a kernel may read past the last row while it fills its last group.
    tail: usize,
}

impl Layout {
    pub fn of(network: &Network, tensor: usize, shape: Shape) -> Self {
        let (mut border, mut stride) = (0, 1);
        for step in network.steps.iter().filter(|step| step.inputs[0] == tensor) {
            if let Operation::Convolution(convolution) = &step.operation {
                let window = convolution.window;
                for a in 0..2 {
                    let overhang = (window.size[a] - 1 + convolution.extra[a]) / window.stride[a];
                    border = border.max(if convolution.transposed {
                        overhang
                    } else {
                        window.padding[a][0].max(window.padding[a][1])
                    });
                }
                stride = stride.max(window.stride[0]);
            }
        }
        let pitch = shape.size[0].next_multiple_of(BAND) + 2 * border;
        // The taps along a packed row lie side by side, and are read as one voxel's channels.
        let reads_packed = |step: &Step| match &step.operation {
            Operation::Convolution(c) if !c.transposed && !winograd::suits(c) => {
                c.window.size[0] * c.inputs <= LANES && !step.inputs[1..].contains(&0)
            }
            _ => false,
        };
        let packed = tensor == 0 && network.steps.iter().filter(|step| step.inputs.contains(&0)).all(reads_packed);
        let lanes = if packed { shape.channels } else { LANES };
        Self { shape, chunks: shape.padded_channels() / LANES, lanes, border, pitch, tail: GROUP * stride }
    }

    pub fn row_lines(&self) -> usize {
        self.chunks * self.pitch
    }

    pub fn blank(&self) -> Plane {
        let voxels = (self.shape.size[1].next_multiple_of(BAND) + 2 * self.border) * self.row_lines() + self.tail;
        bytemuck::zeroed_vec((voxels * self.lanes).div_ceil(LANES))
    }

    /// The line of a voxel, which may lie in the border.
    #[inline(always)]
    pub fn at(&self, x: isize, y: isize, chunk: usize) -> usize {
        (y + self.border as isize) as usize * self.row_lines()
            + chunk * self.pitch
            + (x + self.border as isize) as usize
    }

    #[inline(always)]
    pub fn row<'a>(&self, plane: &'a [Line], y: usize, chunk: usize) -> &'a [Line] {
        &plane[self.at(0, y as isize, chunk)..][..self.shape.size[0]]
    }

    /// Splits planes into jobs that share no line.
    pub fn bands<'a>(&self, planes: &'a mut [Plane], first_z: usize) -> Vec<Band<'a>> {
        let height = self.shape.size[1];
        let band = |y: usize| Band {
            layout: *self,
            rows: y..(y + BAND).min(height),
            planes: first_z..first_z + planes.len(),
            lines: Vec::new(),
        };
        let mut bands: Vec<Band> = (0..height).step_by(BAND).map(band).collect();
        for plane in planes {
            let parts = plane[self.border * self.row_lines()..].chunks_mut(BAND * self.row_lines());
            bands.iter_mut().zip(parts).for_each(|(band, lines)| band.lines.push(lines));
        }
        bands
    }
}

/// The same few rows of several consecutive planes, to be written.
pub struct Band<'a> {
    pub layout: Layout,
    pub rows: std::ops::Range<usize>,
    pub planes: std::ops::Range<usize>,
    lines: Vec<&'a mut [Line]>,
}

impl Band<'_> {
    #[inline(always)]
    pub fn row(&mut self, y: usize, z: usize, chunk: usize) -> &mut [Line] {
        let Layout { border, pitch, shape, .. } = self.layout;
        &mut self.lines[z - self.planes.start]
            [(y - self.rows.start) * self.layout.row_lines() + chunk * pitch + border..][..shape.size[0]]
    }

    #[inline(always)]
    pub fn for_rows(&mut self, mut fill: impl FnMut(&mut [Line], usize, usize, usize)) {
        for z in self.planes.clone() {
            for y in self.rows.clone() {
                for chunk in 0..self.layout.chunks {
                    fill(self.row(y, z, chunk), y, z, chunk);
                }
            }
        }
    }
}

/// Consecutive planes of a tensor, to be read.
pub struct Source<'a> {
    pub layout: Layout,
    pub first_z: usize,
    pub planes: Vec<&'a [Line]>,
}

impl<'a> Source<'a> {
    /// `None` in the padding above and below the tensor.
    #[inline(always)]
    pub fn plane(&self, z: isize) -> Option<&'a [Line]> {
        self.planes.get((z as usize).wrapping_sub(self.first_z)).copied()
    }

    /// Along an axis on which the tensor has one voxel, every index gives that voxel.
    #[inline(always)]
    pub fn row(&self, y: usize, z: usize, chunk: usize) -> &'a [Line] {
        let [_, height, depth] = self.layout.shape.size;
        self.layout.row(self.planes[z.min(depth - 1) - self.first_z], y.min(height - 1), chunk)
    }
}
