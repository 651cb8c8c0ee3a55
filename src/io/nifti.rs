//! NIfTI-1 and -2. Their world is RAS, so x and y change sign on the way in and out.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use nalgebra::{Matrix3, Matrix3x4, Quaternion, Rotation3, UnitQuaternion};

use super::samples::{Layout, Number, within_limits};
use super::{Finding, Orientation, ScanError, Stored, Voxels, orientation};
use crate::volume::{Grid, Point, Vector};

const NUMBERS: [(i16, Number); 10] = [
    (2, Number::U8),
    (4, Number::I16),
    (8, Number::I32),
    (16, Number::F32),
    (64, Number::F64),
    (256, Number::I8),
    (512, Number::U16),
    (768, Number::U32),
    (1024, Number::I64),
    (1280, Number::U64),
];
const V1_BYTES: usize = 348;
const V2_BYTES: usize = 540;

fn lps_from_ras() -> Matrix3<f32> {
    Matrix3::from_diagonal(&Vector::new(-1.0, -1.0, 1.0))
}

/// A grid with square axes that lie nearest to another's, and its own size of voxel.
fn with_spacing(grid: Grid, spacing: &Matrix3<f32>) -> Grid {
    const MOST_ROUNDS: usize = 100;
    let factors = grid.is_sound().then(|| grid.directions().try_svd(true, true, 1e-6, MOST_ROUNDS)).flatten();
    let square = factors.and_then(|factors| Some(factors.u? * factors.v_t?));
    square.map_or(grid, |axes| Grid { steps: axes * spacing, ..grid })
}

/// The fields that both versions share.
struct Header {
    bytes: usize,
    big_endian: bool,
    dim: [i64; 8],
    datatype: i16,
    pixdim: [f32; 4],
    vox_offset: u64,
    scale: [f32; 2],
    units: u8,
    /// The quaternion's b, c and d, then the offset.
    qform: Option<[f32; 6]>,
    sform: Option<[[f32; 4]; 3]>,
    /// The space that the sform leads to.
    sform_code: u64,
}

impl Header {
    fn v1(bytes: &[u8]) -> nifti::Result<Self> {
        let h = nifti::NiftiHeader::from_reader(bytes)?;
        Ok(Self {
            bytes: V1_BYTES,
            big_endian: h.endianness == nifti::Endianness::Big,
            dim: h.dim.map(i64::from),
            datatype: h.datatype,
            pixdim: std::array::from_fn(|i| h.pixdim[i]),
            vox_offset: h.vox_offset as u64,
            scale: [h.scl_slope, h.scl_inter],
            units: h.xyzt_units,
            qform: (h.qform_code > 0).then_some([
                h.quatern_b,
                h.quatern_c,
                h.quatern_d,
                h.quatern_x,
                h.quatern_y,
                h.quatern_z,
            ]),
            sform: (h.sform_code > 0).then_some([h.srow_x, h.srow_y, h.srow_z]),
            sform_code: h.sform_code as u64,
        })
    }

    /// The `nifti` crate does not read version 2.
    fn v2(bytes: &[u8], big_endian: bool) -> Self {
        let bits = |at: usize, width: usize| {
            (0..width).fold(0, |bits, i| bits << 8 | u64::from(bytes[at + if big_endian { i } else { width - 1 - i }]))
        };
        let real = |at: usize, index: usize| f64::from_bits(bits(at + 8 * index, 8)) as f32;
        Self {
            bytes: V2_BYTES,
            big_endian,
            dim: std::array::from_fn(|i| bits(16 + 8 * i, 8) as i64),
            datatype: bits(12, 2) as i16,
            pixdim: std::array::from_fn(|i| real(104, i)),
            vox_offset: bits(168, 8),
            scale: [real(176, 0), real(176, 1)],
            units: bits(500, 4) as u8,
            sform_code: bits(348, 4),
            qform: (bits(344, 4) > 0).then(|| std::array::from_fn(|i| real(352, i))),
            sform: (bits(348, 4) > 0)
                .then(|| std::array::from_fn(|row| std::array::from_fn(|i| real(400, 4 * row + i)))),
        }
    }

    fn read(stream: &mut impl Read, path: &Path) -> Result<Self, ScanError> {
        let mut bytes = [0; V2_BYTES];
        stream.read_exact(&mut bytes[..V1_BYTES]).map_err(ScanError::from_io(path))?;
        if matches!(&bytes[4..7], b"n+2" | b"ni2") {
            stream.read_exact(&mut bytes[V1_BYTES..]).map_err(ScanError::from_io(path))?;
            return Ok(Self::v2(&bytes, bytes[0] == 0));
        }
        Self::v1(&bytes).map_err(|_| ScanError::unreadable(path, "it has no NIfTI header"))
    }

    /// Whether the sform leads to a template, or stretches the head onto some other scan. Its millimetres are not the patient's.
    fn is_scaled_to_another_head(&self, sform: &Grid, spacing: &Matrix3<f32>) -> bool {
        const ALIGNED: u64 = 2;
        const ROUNDING: f32 = 0.005;
        let is_stretched = |axis: usize| (sform.spacing_mm()[axis] / spacing[(axis, axis)] - 1.0).abs() > ROUNDING;
        let has_scanners_own = self.qform.is_some();
        self.sform_code > ALIGNED || (self.sform_code == ALIGNED && has_scanners_own && (0..3).any(is_stretched))
    }

    fn grid(&self, size: [usize; 3], by_user: Option<Orientation>, findings: &mut Vec<Finding>) -> Grid {
        let mm = match self.units & 7 {
            1 => 1000.0,
            3 => 0.001,
            _ => 1.0,
        };
        let placed = |steps: Matrix3<f32>, origin: Vector| Grid {
            size,
            origin: (lps_from_ras() * origin * mm).into(),
            steps: lps_from_ras() * steps * mm,
        };
        let spacing = Matrix3::from_diagonal(&Vector::from_fn(|a, _| {
            if a < self.dim[0] as usize { self.pixdim[a + 1].abs() } else { 1.0 }
        }));
        let sform = self.sform.map(|rows| Matrix3x4::from_row_slice(rows.as_flattened()));
        let sform = sform.map(|matrix| placed(matrix.fixed_columns::<3>(0).into(), matrix.column(3).into()));
        let qform = self.qform.map(|[b, c, d, x, y, z]| {
            // Rounding leaves a small remainder where a half turn should leave none.
            let a = Some(1.0 - b * b - c * c - d * d).filter(|&square| square > 3e-7).unwrap_or(0.0).sqrt();
            let handedness =
                Matrix3::from_diagonal(&Vector::new(1.0, 1.0, if self.pixdim[0] < 0.0 { -1.0 } else { 1.0 }));
            placed(
                UnitQuaternion::new_normalize(Quaternion::new(a, b, c, d)).to_rotation_matrix() * spacing * handedness,
                Vector::new(x, y, z),
            )
        });
        let stated: Vec<Grid> = match sform.filter(|sform| self.is_scaled_to_another_head(sform, &(spacing * mm))) {
            Some(sform) => qform.into_iter().chain([with_spacing(sform, &(spacing * mm))]).collect(),
            None => sform.into_iter().chain(qform).collect(),
        };
        orientation::place(&stated, Grid { size, origin: Point::origin(), steps: spacing * mm }, by_user, findings)
    }
}

/// Browsers unzip downloads and keep their names, so the first bytes decide whether a file is gzipped.
fn open(path: &Path) -> Result<Box<dyn Read>, ScanError> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path).map_err(ScanError::from_io(path))?);
    let gzipped = file.fill_buf().map_err(ScanError::from_io(path))?.starts_with(&[0x1f, 0x8b]);
    Ok(if gzipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// The header and image files, where `path` is one of such a pair.
fn pair(path: &Path) -> Option<[PathBuf; 2]> {
    let plain = if path.extension()?.eq_ignore_ascii_case("gz") { path.with_extension("") } else { path.into() };
    let with = |extension: &str| {
        let spellings =
            ["", ".gz"].map(|gz| format!("{extension}{gz}")).into_iter().flat_map(|e| [e.to_uppercase(), e]);
        spellings.map(|e| plain.with_extension(e)).find(|path| path.exists()).unwrap_or(plain.with_extension(extension))
    };
    (!plain.extension()?.eq_ignore_ascii_case("nii")).then(|| [with("hdr"), with("img")])
}

pub fn read(path: &Path, by_user: Option<Orientation>) -> Result<(Voxels, Vec<Finding>), ScanError> {
    match pair(path) {
        Some([header, image]) => read_stream(open(&header)?, path, Some(&image), by_user),
        None => read_stream(open(path)?, path, None, by_user),
    }
}

/// Reads a header, and the voxels that follow it or lie in the file `image`. `path` names the stream in errors.
pub fn read_stream(
    mut stream: Box<dyn Read>,
    path: &Path,
    image: Option<&Path>,
    by_user: Option<Orientation>,
) -> Result<(Voxels, Vec<Finding>), ScanError> {
    let header = Header::read(&mut stream, path)?;
    let dim = header.dim;
    if !(1..=7).contains(&dim[0]) || dim[1..=dim[0].min(3) as usize].iter().any(|&n| n < 1) {
        return Err(ScanError::unreadable(path, "its header gives no valid dimensions"));
    }
    let extent = |axis: usize| if axis as i64 <= dim[0] { dim[axis].max(1) as u64 } else { 1 };
    let size = within_limits([1, 2, 3].map(extent))?;
    let volumes = (4..8).map(extent).fold(1, u64::saturating_mul) as usize;
    let mut findings = Vec::from_iter((volumes > 1).then_some(Finding::TimeSeries { volumes }));
    let grid = header.grid(size, by_user, &mut findings);

    let number = NUMBERS.iter().find(|known| known.0 == header.datatype).map(|known| known.1);
    let number = number.ok_or_else(|| {
        ScanError::unreadable(path, format!("its data type {} is not one real number a voxel", header.datatype))
    })?;
    let scaled = header.scale[0] != 0.0 && header.scale.iter().all(|value| value.is_finite());
    let [slope, intercept] = if scaled { header.scale } else { [1.0, 0.0] };
    let (path, skip) = match image {
        Some(image) => {
            stream = open(image)?;
            (image, header.vox_offset)
        }
        None => (path, header.vox_offset.saturating_sub(header.bytes as u64).max(4)),
    };
    std::io::copy(&mut stream.by_ref().take(skip), &mut std::io::sink()).map_err(ScanError::from_io(path))?;
    Ok((Layout { number, big_endian: header.big_endian, slope, intercept }.read(stream, grid, path)?, findings))
}

/// A NIfTI-1 header for an orthogonal grid, with qform and sform alike, and the four bytes that follow it.
pub fn header<T: Stored>(grid: &Grid) -> Vec<u8> {
    let mut bytes = vec![0; V1_BYTES + 4];
    let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
    let (steps, origin) = (lps_from_ras() * grid.steps, lps_from_ras() * grid.origin);
    let handedness = steps.determinant().signum();
    let mut rotation = lps_from_ras() * grid.directions();
    rotation.column_mut(2).scale_mut(handedness);
    let turn = UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(rotation));
    let turn = turn.imag() * turn.w.signum();
    let ([width, height, depth], [x, y, z]) = (grid.size.map(|n| n as i16), grid.spacing_mm());
    let datatype = NUMBERS.iter().find(|known| known.1 == T::NUMBER).map_or(0, |known| known.0);
    put(0, &(V1_BYTES as i32).to_le_bytes());
    put(40, bytemuck::bytes_of(&[3, width, height, depth, 1, 1, 1, 1]));
    put(70, bytemuck::bytes_of(&[datatype, 8 * size_of::<T>() as i16]));
    put(76, bytemuck::bytes_of(&[handedness, x, y, z]));
    put(108, bytemuck::bytes_of(&[(V1_BYTES + 4) as f32, 1.0, 0.0]));
    put(123, &[2]); // Millimetres.
    put(252, bytemuck::bytes_of(&[1_i16, 1])); // Both forms are in scanner coordinates.
    put(256, bytemuck::bytes_of(&[turn.x, turn.y, turn.z, origin.x, origin.y, origin.z]));
    put(
        280,
        bytemuck::bytes_of(&[0, 1, 2].map(|row| [steps[(row, 0)], steps[(row, 1)], steps[(row, 2)], origin[row]])),
    );
    put(344, b"n+1\0");
    bytes
}
