//! NRRD, with the data attached or in a file beside the header.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use nalgebra::Matrix3;

use super::labels::{Contents, LabelMap, Segment};
use super::samples::{Layout, Number, within_limits};
use super::{Finding, Orientation, ScanError, Stored, Voxels, orientation};
use crate::volume::{Grid, Point, Vector, Volume};

/// Slicer's segmentations have the longest headers, at some kilobytes.
const MAX_HEADER_BYTES: u64 = 1 << 22;
const NUMBERS: [(Number, &[&str]); 10] = [
    (Number::U8, &["uint8", "uchar", "unsigned char"]),
    (Number::I8, &["int8", "signed char"]),
    (Number::U16, &["uint16", "ushort", "unsigned short"]),
    (Number::I16, &["int16", "short", "signed short"]),
    (Number::U32, &["uint32", "uint", "unsigned int"]),
    (Number::I32, &["int32", "int", "signed int"]),
    (Number::U64, &["uint64", "ulonglong", "unsigned long long"]),
    (Number::I64, &["int64", "longlong", "long long", "signed long long"]),
    (Number::F32, &["float"]),
    (Number::F64, &["double"]),
];

/// Field names are kept without their spaces, which the format allows files to leave out.
struct Fields(HashMap<String, String>);

impl Fields {
    fn read(stream: &mut impl BufRead, path: &Path) -> Result<Self, ScanError> {
        let mut lines = stream
            .take(MAX_HEADER_BYTES)
            .split(b'\n')
            .map_while(Result::ok)
            .map(|line| String::from_utf8_lossy(&line).trim_end().to_owned());
        if !lines.next().is_some_and(|magic| magic.starts_with("NRRD")) {
            return Err(ScanError::unreadable(path, "it has no NRRD header"));
        }
        let field = |line: String| {
            let (name, value) = line.split_once(':')?;
            Some((name.replace(' ', "").to_lowercase(), value.strip_prefix('=').unwrap_or(value).trim().to_owned()))
        };
        Ok(Self(lines.take_while(|line| !line.is_empty()).filter_map(field).collect()))
    }

    fn word(&self, name: &str) -> String {
        self.0.get(name).map(|value| value.to_lowercase()).unwrap_or_default()
    }

    fn numbers<T: std::str::FromStr>(&self, name: &str) -> Vec<T> {
        self.word(name).split(['(', ')', ',', ' ']).filter_map(|number| number.parse().ok()).collect()
    }

    /// Those of a 3D Slicer segmentation. Before labels could share a layer, each had the next one.
    fn segments(&self, layers: usize) -> Vec<Segment> {
        let segment = |index: usize| {
            let field = |name: &str| self.0.get(&format!("segment{index}_{name}"));
            Some(Segment {
                name: field("name").or(field("id"))?.clone(),
                value: field("labelvalue").and_then(|value| value.parse().ok()).unwrap_or(1),
                layer: field("layer").and_then(|layer| layer.parse().ok()).unwrap_or(index),
            })
        };
        (0..).map_while(segment).filter(|segment| segment.layer < layers && segment.value > 0).collect()
    }

    fn grid(&self, size: [usize; 3], by_user: Option<Orientation>, findings: &mut Vec<Finding>) -> Grid {
        let mm = match self.word("spaceunits").split('"').nth(1) {
            Some("m") => 1000.0,
            Some("cm") => 10.0,
            Some("um" | "µm" | "microns") => 0.001,
            _ => 1.0,
        };
        let signs = match self.word("space").trim_end_matches("-time") {
            "left-posterior-superior" | "lps" => Some([1.0, 1.0, 1.0]),
            "right-anterior-superior" | "ras" => Some([-1.0, -1.0, 1.0]),
            "left-anterior-superior" | "las" => Some([1.0, -1.0, 1.0]),
            _ => None,
        };
        let (directions, spacings) = (self.numbers::<f32>("spacedirections"), self.numbers::<f32>("spacings"));
        let steps = (directions.len() == 9).then(|| Matrix3::from_column_slice(&directions));
        let spacing = Matrix3::from_diagonal(&spacings.first_chunk().map_or(Vector::zeros(), |&mm| mm.into()));
        let origin =
            self.numbers::<f32>("spaceorigin").first_chunk().map_or(Point::origin(), |&at| Point::from(at) * mm);
        let bare = Grid { size, origin, steps: steps.unwrap_or(spacing) * mm };
        let stated = signs.zip(steps).map(|(signs, _)| Matrix3::from_diagonal(&signs.into()));
        let stated = stated.map(|lps_from_file| Grid {
            size,
            origin: lps_from_file * origin,
            steps: lps_from_file * bare.steps,
        });
        orientation::place(stated.as_slice(), bare, by_user, findings)
    }
}

/// The layers of a volume whose rows hold each voxel's values side by side.
fn layers_of(interleaved: &Voxels, grid: Grid) -> Vec<Volume<i16>> {
    let values = interleaved.map(|value| value as i16).values;
    let count = values.len() / grid.voxel_count();
    (0..count).map(|layer| Volume { grid, values: values[layer..].iter().step_by(count).copied().collect() }).collect()
}

pub fn read(path: &Path, by_user: Option<Orientation>) -> Result<(Contents, Vec<Finding>), ScanError> {
    let open = |path: &Path| {
        File::open(path).map(|file| BufReader::with_capacity(1 << 18, file)).map_err(ScanError::from_io(path))
    };
    let refuse = |cause: &str| ScanError::unreadable(path, cause);
    let mut stream = open(path)?;
    let fields = Fields::read(&mut stream, path)?;
    let mut sizes: Vec<u64> = fields.numbers("sizes");
    let is_listed = sizes.len() == 4 && fields.word("spacedirections").starts_with("none");
    let layers = if is_listed { sizes.remove(0) } else { 1 };
    let segments = fields.segments(layers as usize);
    if !(3..=4).contains(&sizes.len()) || sizes.contains(&0) || (is_listed && segments.is_empty()) {
        return Err(refuse("it is not a three-dimensional volume of one value a voxel"));
    }
    let mut findings =
        Vec::from_iter(sizes.get(3).filter(|&&n| n > 1).map(|&n| Finding::TimeSeries { volumes: n as usize }));
    let grid = fields.grid(within_limits([sizes[0], sizes[1], sizes[2]])?, by_user, &mut findings);

    let name = fields.word("type");
    let name = name.trim_end_matches("_t");
    let number =
        NUMBERS.iter().find(|known| known.1.contains(&name) || known.1.contains(&name.trim_end_matches(" int")));
    let number = number.ok_or_else(|| refuse("its type is not a number"))?.0;
    if ["byteskip", "lineskip"].iter().any(|skip| !matches!(&*fields.word(skip), "" | "0")) {
        return Err(refuse("it skips bytes or lines before its data, which is not supported"));
    }
    if let Some(name) = fields.0.get("datafile") {
        stream = open(&super::folder_of(path).join(name.replace('\\', "/")))?;
    }
    let layout = Layout { number, big_endian: fields.word("endian") == "big", slope: 1.0, intercept: 0.0 };
    let stored = Grid { size: within_limits([layers.saturating_mul(sizes[0]), sizes[1], sizes[2]])?, ..grid };
    let voxels = match &*fields.word("encoding") {
        "raw" => layout.read(stream, stored, path),
        "gzip" | "gz" => layout.read(flate2::bufread::MultiGzDecoder::new(stream), stored, path),
        _ => Err(refuse("its encoding is neither raw nor gzip")),
    }?;
    if segments.is_empty() {
        return Ok((Contents::Voxels(voxels), findings));
    }
    Ok((Contents::Segments(LabelMap { layers: layers_of(&voxels, grid), segments }), findings))
}

/// The header of a gzipped volume.
pub fn header<T: Stored>(grid: &Grid) -> String {
    let vector = |v: Vector| format!("({},{},{})", v.x, v.y, v.z);
    let number = NUMBERS.iter().find(|known| known.0 == T::NUMBER).map_or("", |known| known.1[0]);
    let ([width, height, depth], origin) = (grid.size, vector(grid.origin.coords));
    let directions = [0, 1, 2].map(|axis| vector(grid.steps.column(axis).into())).join(" ");
    format!(
        "NRRD0004\ntype: {number}\ndimension: 3\nspace: left-posterior-superior\nsizes: {width} {height} {depth}\n\
         space directions: {directions}\nkinds: domain domain domain\nendian: little\nencoding: gzip\nspace origin: {origin}\n\n"
    )
}
