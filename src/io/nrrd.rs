//! NRRD, with the data attached or in a file beside the header.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use nalgebra::Matrix3;

use super::samples::{Layout, Number, within_limits};
use super::{Finding, Orientation, ScanError, Stored, Voxels, orientation};
use crate::volume::{Grid, Point, Vector};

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
            line.split_once(": ").map(|(name, value)| (name.replace(' ', "").to_lowercase(), value.trim().to_owned()))
        };
        Ok(Self(lines.take_while(|line| !line.is_empty()).filter_map(field).collect()))
    }

    fn word(&self, name: &str) -> String {
        self.0.get(name).map(|value| value.to_lowercase()).unwrap_or_default()
    }

    fn numbers<T: std::str::FromStr>(&self, name: &str) -> Vec<T> {
        self.word(name).split(['(', ')', ',', ' ']).filter_map(|number| number.parse().ok()).collect()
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

pub fn read(path: &Path, by_user: Option<Orientation>) -> Result<(Voxels, Vec<Finding>), ScanError> {
    let open = |path: &Path| {
        File::open(path).map(|file| BufReader::with_capacity(1 << 18, file)).map_err(ScanError::from_io(path))
    };
    let refuse = |cause: &str| ScanError::unreadable(path, cause);
    let mut stream = open(path)?;
    let fields = Fields::read(&mut stream, path)?;
    let sizes: Vec<u64> = fields.numbers("sizes");
    if !(3..=4).contains(&sizes.len()) || sizes.contains(&0) || fields.word("spacedirections").starts_with("none") {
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
        let name = Path::new(name).file_name().ok_or_else(|| refuse("it names no data file"))?;
        stream = open(&path.with_file_name(name))?;
    }
    let layout = Layout { number, big_endian: fields.word("endian") == "big", slope: 1.0, intercept: 0.0 };
    let voxels = match &*fields.word("encoding") {
        "raw" => layout.read(stream, grid, path),
        "gzip" | "gz" => layout.read(flate2::bufread::MultiGzDecoder::new(stream), grid, path),
        _ => Err(refuse("its encoding is neither raw nor gzip")),
    };
    Ok((voxels?, findings))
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
