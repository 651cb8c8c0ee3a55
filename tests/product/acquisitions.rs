//! Passes, series and studies that must not be blended, and pixels that must not be guessed.

use calvaria::io::{Finding, Head, motion};
use calvaria::volume::{Point, Vector, Volume};
use dicom_core::value::PixelFragmentSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;

use crate::dicom::{assert_reads_as_clean, in_folder, scan_of, sequence};
use crate::support::phantom::{self, assert_true_to_life};
use crate::support::series::{COLUMNS, ROWS, Series, encode, set, set_numbers};
use crate::support::{DEMO, assert_near, assert_says, read, refusal};

fn slices(from_mm: f32, count: usize) -> Series {
    Series::along([Vector::x(), Vector::y()], Vector::z(), (0..count).map(|step| from_mm + 2.0 * step as f32))
}

fn labelled(series: &Series, labels: &[(Tag, VR, &str)]) -> Vec<Vec<u8>> {
    series.files(|_, object| labels.iter().for_each(|&(tag, vr, text)| set(object, tag, vr, text)))
}

fn position_of(object: &InMemDicomObject) -> Vec<f32> {
    let stated = object.get(tags::IMAGE_POSITION_PATIENT).unwrap().to_str().unwrap();
    stated.split('\\').map(|number| number.parse().unwrap()).collect()
}

/// The files of a series whose head lay this much further to the left than their headers say.
fn moved(series: &Series, mm: f32) -> Vec<Vec<u8>> {
    series.files(|_, object| {
        let stated = position_of(object);
        set_numbers(object, tags::IMAGE_POSITION_PATIENT, &[stated[0] + mm, stated[1], stated[2]]);
    })
}

#[test]
fn passes_that_overlap_are_refused_only_if_the_head_moved() {
    for second_from_mm in [-7.0, -6.0] {
        let files = |mm: f32| [slices(-62.0, 42).plain_files(), moved(&slices(second_from_mm, 35), mm)].concat();
        assert_true_to_life(&scan_of(files(0.0)));
        assert_says(in_folder(files(3.0), refusal), "The head moved");
    }
}

#[test]
fn motion_in_the_neck_is_no_matter() {
    let ball_below = |from_mm: f32, count: usize, moved_mm: f32| {
        slices(from_mm, count).files(|_, object| {
            let stated = position_of(object);
            set_numbers(object, tags::IMAGE_POSITION_PATIENT, &[stated[0] + moved_mm, stated[1], stated[2] - 126.0]);
        })
    };
    let neck = [ball_below(-10.0, 37, 0.0), ball_below(-9.0, 8, 3.0)].concat();
    let scan = in_folder([Series::axial().plain_files(), neck].concat(), read).unwrap();
    assert!(scan.findings.iter().any(|finding| matches!(finding, Finding::Moved { .. })));
    assert_near((Head::of(&scan).unwrap().centre - phantom::CENTRE).norm(), 0.0, 5.0);
}

#[test]
fn series_that_continue_one_another_are_joined_within_one_frame_of_reference() {
    let half = |from_mm: f32, uid: &'static str, frame: &'static str| {
        labelled(
            &slices(from_mm, 32),
            &[(tags::SERIES_INSTANCE_UID, VR::UI, uid), (tags::FRAME_OF_REFERENCE_UID, VR::UI, frame)],
        )
    };
    let joined = scan_of([half(-62.0, "1.1", "1.7"), half(2.0, "1.2", "1.7")].concat());
    assert_true_to_life(&joined);
    assert!(joined.findings.contains(&Finding::Joined { count: 2 }));
    for second_uid in ["1.1", "1.2"] {
        let apart = in_folder([half(-62.0, "1.1", "1.7"), half(2.0, second_uid, "1.8")].concat(), read).unwrap();
        assert_eq!(apart.voxels.grid().size[2], 32);
    }
    let anonymised =
        Series::axial().files(|slice, object| set(object, tags::FRAME_OF_REFERENCE_UID, VR::UI, format!("1.{slice}")));
    assert_reads_as_clean(anonymised);
}

#[test]
fn the_latest_study_is_read_and_the_other_is_named() {
    let study = |series: Series, uid: &'static str, date: &'static str| {
        let uids = [tags::STUDY_INSTANCE_UID, tags::SERIES_INSTANCE_UID].map(|tag| (tag, VR::UI, uid));
        labelled(&series, &[uids[0], uids[1], (tags::STUDY_DATE, VR::DA, date)])
    };
    let thicker = Series::along([Vector::x(), Vector::y()], Vector::z(), (-15..=15).map(|step| 4.0 * step as f32));
    let scan = scan_of([study(Series::axial(), "1.1", "20200101"), study(thicker, "1.2", "20200601")].concat());
    assert_eq!(scan.identity.date, "20200601");
    assert!(scan.findings.contains(&Finding::OtherStudy { series: 2, is_later: false }));
}

#[test]
fn thin_reformatted_slices_are_preferred_to_thick_original_ones() {
    let thick = Series::along([Vector::x(), Vector::y()], Vector::z(), (-10..=10).map(|step| 6.0 * step as f32));
    let thin = labelled(
        &Series::axial(),
        &[(tags::SERIES_INSTANCE_UID, VR::UI, "1.9"), (tags::IMAGE_TYPE, VR::CS, "DERIVED")],
    );
    assert_reads_as_clean([thick.plain_files(), thin].concat());
}

#[test]
fn a_step_between_two_slices_is_found_where_it_is() {
    let hu = DEMO.head.hu.sampler(-1000.0);
    let stepped =
        Volume::from_fn(DEMO.head.hu.grid, |at| hu(at + Vector::y() * if at.z > 20.3 { 2.5 } else { 0.0 }) as i16);
    let line: Vec<Point> = (0..50).map(|z| Point::new(70.0, 0.0, z as f32)).collect();
    let (mm, at) = motion::largest_step(&stepped, &line).unwrap();
    assert_near(mm, 2.5, 0.5);
    assert_near(at.z, 20.3, 1.5);
    assert!(motion::largest_step(&DEMO.head.hu, &line).unwrap().0 < 0.3);
}

fn compressed(mut object: InMemDicomObject, syntax: &str, mut stream: Vec<u8>) -> Vec<u8> {
    stream.resize(stream.len().next_multiple_of(2), 0);
    object.put(DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new_fragments(vec![stream])));
    encode(object, syntax)
}

/// With the predictor "left", a restart every eight rows, and a code of five bits for each category.
fn lossless_jpeg(samples: &[u16], point_transform: u8) -> Vec<u8> {
    let segment = |marker: u8, body: &[u8]| [&[0xff, marker, 0, body.len() as u8 + 2], body].concat();
    let mut counts = [0; 16];
    counts[4] = 17;
    let mut stream = [
        vec![0xff, 0xd8],
        segment(0xc3, &[16, 0, ROWS as u8, 0, COLUMNS as u8, 1, 1, 0x11, 0]),
        segment(0xc4, &[&[0][..], &counts, &(0..17).collect::<Vec<u8>>()].concat()),
        segment(0xdd, &(8 * COLUMNS as u16).to_be_bytes()),
        segment(0xda, &[1, 1, 0, 1, 0, point_transform]),
    ]
    .concat();
    for (interval, rows) in samples.chunks(8 * COLUMNS).enumerate() {
        let sample = |index: usize| i32::from(rows[index] >> point_transform);
        let mut bits = String::new();
        for index in 0..rows.len() {
            let back = if index % COLUMNS == 0 { COLUMNS } else { 1 };
            let difference =
                sample(index) - if index == 0 { 1 << (15 - point_transform) } else { sample(index - back) };
            let category = (32 - difference.unsigned_abs().leading_zeros()) as usize;
            let extra = format!("{:032b}", difference - i32::from(difference < 0));
            bits += &format!("{category:05b}{}", &extra[32 - category % 16..]);
        }
        stream.extend(if interval > 0 { vec![0xff, 0xd0 + (interval as u8 - 1) % 8] } else { Vec::new() });
        for byte in bits.as_bytes().chunks(8) {
            let byte = u8::from_str_radix(&format!("{:1<8}", str::from_utf8(byte).unwrap()), 2).unwrap();
            stream.extend(if byte == 0xff { vec![0xff, 0] } else { vec![byte] });
        }
    }
    [stream, vec![0xff, 0xd9]].concat()
}

#[test]
fn lossless_jpeg_with_restarts_and_a_point_transform_decodes_exactly() {
    let series = Series::axial();
    let samples: Vec<u16> = series.hu(30).map(|hu| (hu + 1024.0) as u16 & !3).collect();
    for point_transform in [0, 2] {
        let file = compressed(series.object(30), uids::JPEG_LOSSLESS_SV1, lossless_jpeg(&samples, point_transform));
        assert_eq!(in_folder(vec![file], read).unwrap().voxels.map(|hu| (hu + 1024.0) as u16).values, samples);
    }
}

#[test]
fn a_slice_that_claims_more_than_it_can_hold_is_refused_before_it_is_decoded() {
    let object = || Series::axial().object(0);
    let huge_jpeg = vec![0xff, 0xd8, 0xff, 0xc0, 0, 11, 8, 0xff, 0xf0, 0xff, 0xf0, 1, 1, 0x11, 0, 0xff, 0xda, 0, 2];
    assert_says(in_folder(vec![compressed(object(), uids::JPEG_BASELINE8_BIT, huge_jpeg)], refusal), "not of the size");
    let mut runs = [0_u32; 17];
    runs[..3].copy_from_slice(&[2, 64, 9000]);
    let runs = bytemuck::bytes_of(&runs).to_vec();
    assert_says(in_folder(vec![compressed(object(), uids::RLE_LOSSLESS, runs)], refusal), "its runs are damaged");
    let mut long = encode(object(), uids::EXPLICIT_VR_LITTLE_ENDIAN);
    let length = long.len() - 2 * ROWS * COLUMNS - 4;
    long[length..][..4].copy_from_slice(&0xf000_0000_u32.to_le_bytes());
    assert_says(in_folder(vec![long], refusal), "ends before its contents do");
}

#[test]
fn headers_that_other_readers_forgive_change_nothing() {
    let series = Series::axial();
    assert_reads_as_clean(labelled(&series, &[(tags::VOILUT_FUNCTION, VR::CS, "")]));
    assert_reads_as_clean(series.files(|_, object| assert!(object.remove_element(tags::HIGH_BIT))));
    let restated = |slice: usize, syntax: &[u8; 18]| {
        let mut file = encode(series.object(slice), uids::IMPLICIT_VR_LITTLE_ENDIAN);
        let at = file.windows(18).position(|bytes| bytes == b"1.2.840.10008.1.2\0").unwrap();
        file.splice(at..at + 18, [syntax, &b"1\0"[..]].concat());
        file[at - 2] += 2;
        file
    };
    assert_reads_as_clean((0..63).map(|slice| restated(slice, b"1.2.840.10008.1.2.")).collect());
    let mut foreign = restated(0, b"1.2.840.113619.55.");
    let uid = foreign.windows(7).rposition(|bytes| bytes == b"1.2.3.4").unwrap();
    foreign[uid + 6] = b'5';
    assert_reads_as_clean([series.plain_files(), vec![foreign]].concat());
    assert!(
        scan_of(labelled(&series, &[(tags::LOSSY_IMAGE_COMPRESSION, VR::CS, "01")])).findings.contains(&Finding::Lossy)
    );
}

#[test]
fn names_are_decoded_in_the_sets_that_the_parser_lacks() {
    let names: [(&str, &[u8], &str); 3] = [
        ("ISO_IR 148", b"\xdeahin^\xc7a\xf0r\xfd", "Şahin Çağrı"),
        ("\\ISO 2022 IR 144", b"\x1b-L\xb8\xd2\xd0\xdd", "Иван"),
        ("ISO 2022 IR 13\\ISO 2022 IR 87", b"\xd4\xcf=\x1b$B;3ED\x1b(J", "ﾔﾏ=山田"),
    ];
    for (sets, bytes, name) in names {
        let mut object = Series::axial().object(0);
        set(&mut object, tags::SPECIFIC_CHARACTER_SET, VR::CS, PrimitiveValue::U8(sets.as_bytes().into()));
        set(&mut object, tags::PATIENT_NAME, VR::PN, "#".repeat(20));
        let mut file = encode(object, uids::EXPLICIT_VR_LITTLE_ENDIAN);
        let at = file.windows(20).position(|window| window == [b'#'; 20]).unwrap();
        file[at..][..20].fill(b' ');
        file[at..][..bytes.len()].copy_from_slice(bytes);
        assert_eq!(in_folder(vec![file], read).unwrap().identity.patient_name, name);
    }
}

#[test]
fn a_dicom_segmentation_without_its_empty_frames_gives_the_skull() {
    let series = Series::axial();
    let item = |fill: &dyn Fn(&mut InMemDicomObject)| {
        let mut item = InMemDicomObject::new_empty();
        fill(&mut item);
        item
    };
    let mut groups = Vec::new();
    let mut bits = Vec::new();
    for (number, range) in [(1_u16, 1100.0..9999.0), (2, 300.0..1100.0)] {
        for slice in (0..63).filter(|&slice| series.hu(slice).any(|hu| range.contains(&hu))) {
            let position = series.object(slice).get(tags::IMAGE_POSITION_PATIENT).unwrap().clone();
            let segment = item(&|item| set(item, tags::REFERENCED_SEGMENT_NUMBER, VR::US, number));
            groups.push(InMemDicomObject::from_element_iter([
                sequence(tags::PLANE_POSITION_SEQUENCE, vec![InMemDicomObject::from_element_iter([position])]),
                sequence(tags::SEGMENT_IDENTIFICATION_SEQUENCE, vec![segment]),
            ]));
            bits.extend(series.hu(slice).map(|hu| u8::from(range.contains(&hu))));
        }
    }
    let mut object = series.object(0);
    assert!(object.remove_element(tags::RESCALE_INTERCEPT));
    set(&mut object, tags::MODALITY, VR::CS, "SEG");
    set(&mut object, tags::NUMBER_OF_FRAMES, VR::IS, groups.len().to_string());
    [tags::BITS_ALLOCATED, tags::BITS_STORED].into_iter().for_each(|tag| set(&mut object, tag, VR::US, 1_u16));
    let packed = bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |packed, bit| packed << 1 | bit));
    set(&mut object, tags::PIXEL_DATA, VR::OB, PrimitiveValue::U8(packed.collect()));
    let segments = [1_u16, 2].map(|number| item(&|item| set(item, tags::SEGMENT_NUMBER, VR::US, number)));
    object.put(sequence(tags::SEGMENT_SEQUENCE, segments.into()));
    object.put(sequence(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, groups));

    let head = Head::of(&in_folder(vec![encode(object, uids::EXPLICIT_VR_LITTLE_ENDIAN)], read).unwrap()).unwrap();
    assert!(head.is_mask && head.findings.contains(&Finding::SegmentChosen { number: 2, count: 2 }));
    let bone = head.hu.sampler(-1000.0);
    assert!(
        [46.5, -46.5].iter().all(|&mm| bone(phantom::CENTRE + Vector::z() * mm) > 0.0) && bone(phantom::CENTRE) < 0.0
    );
}
