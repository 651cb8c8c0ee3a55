//! The host, what is removed and the parts as one binary Segmentation, on the very pixels of the source's slices.

use dicom_dictionary_std::{tags, uids};
use nalgebra::Matrix3;
use rayon::prelude::*;

use super::dataset::{Code, Dataset, SeriesKind, Source, new_uid};
use crate::export::{Approved, bodies};
use crate::io::{Provenance, SourceSlice};
use crate::volume::{Field, Grid};

const SERIES: SeriesKind = SeriesKind {
    class_uid: uids::SEGMENTATION_STORAGE,
    modality: "SEG",
    number: 9001,
    description: "Cranial implant plan",
};
const DERIVATION: Code = ["113076", "DCM", "Segmentation"];
const PURPOSE: Code = ["121322", "DCM", "Source image for image processing operation"];

/// A segment's category and type, and its colour in DICOM's scaled CIELab.
#[derive(Clone, Copy)]
struct Matter {
    category: Code,
    kind: Code,
    colour: [u16; 3],
}

const TISSUE: Code = ["85756007", "SCT", "Tissue"];
const SKULL: Matter = Matter {
    category: ["91723000", "SCT", "Anatomical Structure"],
    kind: ["89546000", "SCT", "Skull"],
    colour: [58_000, 32_900, 36_000],
};
const REMOVED: Matter = Matter { category: TISSUE, kind: TISSUE, colour: [36_000, 49_900, 37_800] };
const IMPLANT: Matter = Matter {
    category: ["260787004", "SCT", "Physical object"],
    kind: ["40388003", "SCT", "Implant"],
    colour: [45_900, 27_500, 26_700],
};

struct Segment<'a> {
    label: String,
    matter: Matter,
    solid: &'a Field,
}

/// One segment in one slice that it touches. Both count from zero.
struct Frame {
    segment: usize,
    slice: usize,
    pixels: Vec<u8>,
}

fn segments<'a>(plan: &Approved<'a>) -> Vec<Segment<'a>> {
    let mut segments = vec![Segment { label: "Skull".into(), matter: SKULL, solid: &plan.restoration.host().field }];
    for order in &plan.orders {
        let removed = |solid| Segment { label: format!("To be removed {}", order.number), matter: REMOVED, solid };
        segments.extend(order.removal.solid.as_ref().map(removed));
        for (name, body) in bodies(order.number, order.implant) {
            segments.push(Segment { label: format!("Implant {name}"), matter: IMPLANT, solid: &body.blank });
        }
    }
    segments
}

fn grid_of(slice: &SourceSlice, provenance: &Provenance) -> Grid {
    let [along, down] = provenance.directions;
    let [width_mm, height_mm] = provenance.pixel_mm;
    let [columns, rows] = provenance.pixels.map(usize::from);
    let steps = Matrix3::from_columns(&[along * width_mm, down * height_mm, along.cross(&down)]);
    Grid { size: [columns, rows, 1], origin: slice.position, steps }
}

fn frames(segments: &[Segment], provenance: &Provenance) -> Vec<Frame> {
    let frame = |segment: usize, slice: usize| {
        let pixels = segments[segment].solid.mask_on(grid_of(&provenance.slices[slice], provenance)).values;
        pixels.contains(&1).then_some(Frame { segment, slice, pixels })
    };
    let count = provenance.slices.len();
    (0..segments.len() * count).into_par_iter().filter_map(|index| frame(index / count, index % count)).collect()
}

/// Eight pixels a byte, the first in the lowest bit, with no padding between frames.
fn packed(frames: &[Frame]) -> Vec<u8> {
    let count: usize = frames.iter().map(|frame| frame.pixels.len()).sum();
    let mut bytes = vec![0; count.div_ceil(8).next_multiple_of(2)];
    for (index, pixel) in frames.iter().flat_map(|frame| &frame.pixels).enumerate() {
        bytes[index / 8] |= pixel << (index % 8);
    }
    bytes
}

fn description((number, segment): (u16, &Segment)) -> Dataset {
    Dataset::new()
        .with(tags::SEGMENT_NUMBER, number)
        .with(tags::SEGMENT_LABEL, &*segment.label)
        .with(tags::SEGMENT_ALGORITHM_TYPE, "SEMIAUTOMATIC")
        .with(tags::SEGMENT_ALGORITHM_NAME, "Calvaria")
        .with(tags::RECOMMENDED_DISPLAY_CIE_LAB_VALUE, segment.matter.colour)
        .with_code(tags::SEGMENTED_PROPERTY_CATEGORY_CODE_SEQUENCE, segment.matter.category)
        .with_code(tags::SEGMENTED_PROPERTY_TYPE_CODE_SEQUENCE, segment.matter.kind)
}

fn functional_groups(frame: &Frame, provenance: &Provenance) -> Dataset {
    let slice = &provenance.slices[frame.slice];
    let mut image = Dataset::of_image(&slice.image)
        .with(tags::SPATIAL_LOCATIONS_PRESERVED, "YES")
        .with_code(tags::PURPOSE_OF_REFERENCE_CODE_SEQUENCE, PURPOSE);
    if slice.image.has_several_frames {
        image = image.with(tags::REFERENCED_FRAME_NUMBER, (slice.frame + 1).to_string());
    }
    let derivation = Dataset::new()
        .with_items(tags::SOURCE_IMAGE_SEQUENCE, [image])
        .with_code(tags::DERIVATION_CODE_SEQUENCE, DERIVATION);
    let content =
        Dataset::new().with(tags::DIMENSION_INDEX_VALUES, [frame.segment, frame.slice].map(|index| index as u32 + 1));
    let position = Dataset::new().with_decimals(tags::IMAGE_POSITION_PATIENT, slice.position.coords.as_slice());
    let segment = Dataset::new().with(tags::REFERENCED_SEGMENT_NUMBER, frame.segment as u16 + 1);
    Dataset::new()
        .with_items(tags::DERIVATION_IMAGE_SEQUENCE, [derivation])
        .with_items(tags::FRAME_CONTENT_SEQUENCE, [content])
        .with_items(tags::PLANE_POSITION_SEQUENCE, [position])
        .with_items(tags::SEGMENT_IDENTIFICATION_SEQUENCE, [segment])
}

fn shared_groups(provenance: &Provenance) -> Dataset {
    let [along, down] = provenance.directions;
    let [width_mm, height_mm] = provenance.pixel_mm;
    let orientation =
        Dataset::new().with_decimals(tags::IMAGE_ORIENTATION_PATIENT, &[along.as_slice(), down.as_slice()].concat());
    let measures = Dataset::new()
        .with_decimals(tags::PIXEL_SPACING, &[height_mm, width_mm])
        .with_decimals(tags::SLICE_THICKNESS, &[provenance.thickness_mm]);
    Dataset::new()
        .with_items(tags::PLANE_ORIENTATION_SEQUENCE, [orientation])
        .with_items(tags::PIXEL_MEASURES_SEQUENCE, [measures])
}

/// The frames are ordered by segment, and then by position.
fn with_dimensions(file: Dataset) -> Dataset {
    let organisation = Dataset::new().with(tags::DIMENSION_ORGANIZATION_UID, new_uid());
    let dimensions = [
        [tags::REFERENCED_SEGMENT_NUMBER, tags::SEGMENT_IDENTIFICATION_SEQUENCE],
        [tags::IMAGE_POSITION_PATIENT, tags::PLANE_POSITION_SEQUENCE],
    ];
    let indices = dimensions.map(|[attribute, group]| {
        organisation.clone().with(tags::DIMENSION_INDEX_POINTER, attribute).with(tags::FUNCTIONAL_GROUP_POINTER, group)
    });
    file.with_items(tags::DIMENSION_INDEX_SEQUENCE, indices)
        .with_items(tags::DIMENSION_ORGANIZATION_SEQUENCE, [organisation])
}

fn with_pixels(file: Dataset, frames: &[Frame], [columns, rows]: [u16; 2]) -> Dataset {
    file.with(tags::SAMPLES_PER_PIXEL, 1_u16)
        .with(tags::PHOTOMETRIC_INTERPRETATION, "MONOCHROME2")
        .with(tags::NUMBER_OF_FRAMES, frames.len().to_string())
        .with(tags::ROWS, rows)
        .with(tags::COLUMNS, columns)
        .with(tags::BITS_ALLOCATED, 1_u16)
        .with(tags::BITS_STORED, 1_u16)
        .with(tags::HIGH_BIT, 0_u16)
        .with(tags::PIXEL_REPRESENTATION, 0_u16)
        .with(tags::LOSSY_IMAGE_COMPRESSION, "00")
        .with(tags::PIXEL_DATA, packed(frames))
}

pub(super) fn file(plan: &Approved, source: &Source) -> std::io::Result<Vec<u8>> {
    let provenance = source.provenance;
    let segments = segments(plan);
    let frames = frames(&segments, provenance);
    let file = source
        .placed(source.instance(&source.series(SERIES), 1))
        .with(tags::IMAGE_TYPE, "DERIVED\\PRIMARY")
        .with(tags::CONTENT_LABEL, "IMPLANT_PLAN")
        .with(tags::CONTENT_DESCRIPTION, format!("Case {}", plan.case.code))
        .with(tags::CONTENT_CREATOR_NAME, "")
        .with(tags::SEGMENTATION_TYPE, "BINARY")
        .with(tags::SEGMENTS_OVERLAP, "UNDEFINED")
        .with_items(tags::SEGMENT_SEQUENCE, (1..).zip(&segments).map(description))
        .with_items(tags::REFERENCED_SERIES_SEQUENCE, source.referenced_series())
        .with_items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, [shared_groups(provenance)])
        .with_items(
            tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE,
            frames.iter().map(|frame| functional_groups(frame, provenance)),
        );
    with_pixels(with_dimensions(file), &frames, provenance.pixels).into_file()
}
