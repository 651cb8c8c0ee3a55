//! DICOM as hospitals send it.

use std::io::Write;
use std::path::Path;

use calvaria::io::{self, Catalogue, Finding, Head, ReadOptions, Scan, ScanError};
use calvaria::volume::Vector;
use dicom_core::value::{DataSetSequence, PixelFragmentSequence};
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::InMemDicomObject;
use nalgebra::Rotation3;

use crate::support::phantom::assert_true_to_life;
use crate::support::series::{COLUMNS, ROWS, Series, encode, set, set_numbers, set_pixels, write_files};
use crate::support::{assert_says, damaged, quiet, read, refusal};

pub fn in_folder<T>(files: Vec<Vec<u8>>, with: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), files);
    with(folder.path())
}

/// Reads files that must be fit to plan on.
#[track_caller]
pub fn scan_of(files: Vec<Vec<u8>>) -> Scan {
    let scan = in_folder(files, read).unwrap();
    Head::of(&scan).unwrap();
    scan
}

#[track_caller]
pub fn assert_reads_as_clean(files: Vec<Vec<u8>>) {
    assert!(scan_of(files).voxels == scan_of(Series::axial().plain_files()).voxels);
}

pub fn sequence(tag: Tag, items: Vec<InMemDicomObject>) -> DataElement<InMemDicomObject> {
    DataElement::new(tag, VR::SQ, DataSetSequence::from(items))
}

#[test]
fn every_geometry_keeps_the_phantom_true_to_life() {
    let (x, y, z) = (Vector::x(), Vector::y(), Vector::z());
    let tilted = |degrees: f32| Series::even([x, Rotation3::new(x * degrees.to_radians()) * y], z);
    let oblique = Rotation3::from_euler_angles(0.3, -0.4, 0.5);
    let uneven = (-31..0).map(|step| 2.0 * step as f32).chain((0..50).map(|step| 1.25 * step as f32));
    let all = [
        Series::axial(),
        tilted(18.0),
        tilted(-25.0),
        Series::even([-x, y], -z),
        Series::even([-x, -y], z),
        Series::even([x, -z], y),
        Series::even([oblique * x, oblique * y], oblique * z),
        Series::along([x, y], z, uneven.clone()),
        Series::along(tilted(15.0).directions, z, uneven),
        Series { thickness_mm: 1.0, ..Series::axial() },
        Series { thickness_mm: 4.0, ..Series::axial() },
    ];
    for series in all {
        assert_true_to_life(&scan_of(
            series.files(|_, object| set_numbers(object, tags::GANTRY_DETECTOR_TILT, &[7.0])),
        ));
    }
}

#[test]
fn repeated_slices_and_a_whole_second_copy_change_nothing() {
    let files = Series::axial().plain_files();
    assert_reads_as_clean([&files[..], &files[20..26]].concat());
    let twice = in_folder(files.clone(), |folder| {
        write_files(&folder.join("copy"), files.clone());
        read(folder).unwrap()
    });
    assert!(twice.findings == scan_of(files).findings);
}

#[test]
#[allow(deprecated)]
fn each_uncompressed_encoding_gives_the_same_voxels() {
    let series = Series::axial();
    for syntax in
        [uids::IMPLICIT_VR_LITTLE_ENDIAN, uids::EXPLICIT_VR_BIG_ENDIAN, uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN]
    {
        assert_reads_as_clean((0..series.centres.len()).map(|slice| encode(series.object(slice), syntax)).collect());
    }
}

#[test]
fn run_length_encoding_gives_the_same_voxels() {
    let series = Series::axial();
    let file = |slice: usize| {
        let segment = |shift: u32| {
            let bytes: Vec<u8> = series.hu(slice).map(|hu| ((hu + 1024.0) as u16 >> shift) as u8).collect();
            bytes.chunks(COLUMNS).flat_map(|row| [&[COLUMNS as u8 - 1], row].concat()).collect::<Vec<u8>>()
        };
        let mut header = [0_u32; 16];
        header[..3].copy_from_slice(&[2, 64, 64 + segment(8).len() as u32]);
        let (mut object, fragment) =
            (series.object(slice), [bytemuck::bytes_of(&header), &segment(8), &segment(0)].concat());
        object.put(DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new_fragments(vec![fragment])));
        encode(object, uids::RLE_LOSSLESS)
    };
    assert_reads_as_clean((0..series.centres.len()).map(file).collect());
}

#[test]
fn signed_values_of_fewer_bits_and_a_rescale_for_each_slice_give_the_same_voxels() {
    let series = Series::axial();
    assert_reads_as_clean(series.files(|slice, object| {
        [(tags::BITS_STORED, 13_u16), (tags::HIGH_BIT, 12), (tags::PIXEL_REPRESENTATION, 1)]
            .into_iter()
            .for_each(|(tag, value)| set(object, tag, VR::US, value));
        set_numbers(object, tags::RESCALE_INTERCEPT, &[slice as f32]);
        set_numbers(object, tags::RESCALE_SLOPE, &[-1.0]);
        set_pixels(object, series.hu(slice).map(|hu| (slice as f32 - hu) as i16 as u16 & 0x1fff));
    }));
}

#[test]
fn padding_that_would_read_as_bone_reads_as_air() {
    let series = Series::axial();
    let scan = scan_of(series.files(|slice, object| {
        set(object, tags::PIXEL_PADDING_VALUE, VR::US, 4000_u16);
        set_pixels(
            object,
            series
                .hu(slice)
                .enumerate()
                .map(|(pixel, hu)| if pixel < 3 * COLUMNS { 4000 } else { (hu + 1024.0) as u16 }),
        );
    }));
    assert_true_to_life(&scan);
}

#[test]
fn an_enhanced_multi_frame_file_gives_the_same_voxels() {
    let series = Series::axial();
    let nested = |slice: usize, groups: &[(Tag, &[Tag])]| {
        let object = series.object(slice);
        let group = |tags: &[Tag]| {
            InMemDicomObject::from_element_iter(tags.iter().map(|&tag| object.get(tag).unwrap().clone()))
        };
        InMemDicomObject::from_element_iter(groups.iter().map(|(tag, tags)| sequence(*tag, vec![group(tags)])))
    };
    let shared: &[(Tag, &[Tag])] = &[
        (tags::PIXEL_MEASURES_SEQUENCE, &[tags::PIXEL_SPACING]),
        (tags::PLANE_ORIENTATION_SEQUENCE, &[tags::IMAGE_ORIENTATION_PATIENT]),
    ];
    let own: &[(Tag, &[Tag])] = &[
        (tags::PLANE_POSITION_SEQUENCE, &[tags::IMAGE_POSITION_PATIENT]),
        (tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, &[tags::RESCALE_INTERCEPT, tags::RESCALE_SLOPE]),
    ];
    let (mut object, slices) = (series.object(0), (0..series.centres.len()).rev());
    shared.iter().chain(own).flat_map(|group| group.1).for_each(|&tag| assert!(object.remove_element(tag)));
    object.put(sequence(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, vec![nested(0, shared)]));
    object.put(sequence(
        tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE,
        slices.clone().map(|slice| nested(slice, own)).collect(),
    ));
    set(&mut object, tags::NUMBER_OF_FRAMES, VR::IS, slices.len().to_string());
    set_pixels(&mut object, slices.flat_map(|slice| series.hu(slice)).map(|hu| (hu + 1024.0) as u16));
    assert_reads_as_clean(vec![encode(object, uids::EXPLICIT_VR_LITTLE_ENDIAN)]);
}

#[test]
fn a_missing_preamble_or_meta_group_or_a_wrong_group_length_changes_nothing() {
    let files = Series::axial().plain_files();
    let data_set = 144 + usize::from(u16::from_le_bytes([files[0][140], files[0][141]]));
    for start in [128, 132, data_set] {
        assert_reads_as_clean(files.iter().map(|file| file[start..].to_vec()).collect());
    }
    assert_reads_as_clean(files.iter().map(|file| [&file[..140], &[9, 0], &file[142..]].concat()).collect());
}

#[test]
fn a_private_sequence_and_a_name_in_another_script_are_read() {
    let scan = scan_of(Series::axial().files(|_, object| {
        set(object, tags::SPECIFIC_CHARACTER_SET, VR::CS, "ISO_IR 144");
        set(object, tags::PATIENT_NAME, VR::PN, "Шар^Фантом");
        object.put(sequence(
            Tag(0x0019, 0x1001),
            vec![InMemDicomObject::from_element_iter([DataElement::new(
                tags::ROWS,
                VR::US,
                PrimitiveValue::from(1_u16),
            )])],
        ));
    }));
    assert_eq!(scan.identity.patient_name, "Шар Фантом");
    assert_true_to_life(&scan);
}

#[test]
fn names_with_iso_2022_escapes_are_decoded() {
    for (written, name) in [("\x1b$B;3ED\x1b(B", "山田"), ("\x1b$)C±è\x1b(B", "김")] {
        let files = Series::axial().files(|_, object| set(object, tags::PATIENT_NAME, VR::PN, written));
        assert_eq!(in_folder(files[..1].to_vec(), read).unwrap().identity.patient_name, name);
    }
}

#[test]
fn a_file_that_does_not_say_it_is_greyscale_reads_as_such() {
    assert_reads_as_clean(
        Series::axial().files(|_, object| assert!(object.remove_element(tags::PHOTOMETRIC_INTERPRETATION))),
    );
}

/// Through the binary, whose allocator the decoders must live with. Each file holds `19 i mod 3001` in 12 rows of 16.
#[test]
fn the_lossless_jpeg_family_decodes_exactly() {
    let streams: [(&str, &[u8]); 3] = [
        (uids::JPEG2000_LOSSLESS, include_bytes!("../data/ramp.j2k")),
        (uids::JPEGLS_LOSSLESS, include_bytes!("../data/ramp.jls")),
        (uids::JPEG_LOSSLESS, include_bytes!("../data/ramp.ljpg")),
    ];
    for (syntax, stream) in streams {
        let (mut object, mut fragment) = (Series::axial().object(0), stream.to_vec());
        fragment.resize(stream.len().next_multiple_of(2), 0);
        [(tags::ROWS, 12_u16), (tags::COLUMNS, 16)]
            .into_iter()
            .for_each(|(tag, value)| set(&mut object, tag, VR::US, value));
        object.put(DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new_fragments(vec![fragment])));
        let values = in_folder(vec![encode(object, syntax)], |folder| {
            crate::command_line::succeed(folder, "convert IM0 -o ramp.nii");
            read(&folder.join("ramp.nii")).unwrap().voxels.map(|hu| hu).values
        });
        assert_eq!(values, (0..192).map(|i| (19 * i % 3001 - 1024) as f32).collect::<Vec<_>>(), "{syntax}");
    }
}

/// The phantom's series, with a thicker one, a localizer, a report and a viewer, in nested folders.
fn write_cd(folder: &Path) {
    let renamed = |series: Series, uid: &'static str| {
        series.files(|_, object| set(object, tags::SERIES_INSTANCE_UID, VR::UI, uid))
    };
    write_files(&folder.join("DICOM/thin slices é"), Series::axial().plain_files());
    write_files(
        &folder.join("DICOM/thick"),
        renamed(Series::along([Vector::x(), Vector::y()], Vector::z(), (-13..13).map(|step| 5.0 * step as f32)), "1.1"),
    );
    write_files(
        &folder.join("DICOM/scout"),
        Series::along([Vector::y(), Vector::z()], Vector::x(), [0.0]).plain_files(),
    );
    write_files(
        &folder.join("DICOM/dose"),
        Series::axial().files(|_, object| assert!(object.remove_element(tags::ROWS)))[..1].to_vec(),
    );
    write_files(
        &folder.join("__MACOSX/DICOM"),
        Series::axial().plain_files().into_iter().map(|file| file[..300].to_vec()),
    );
    std::fs::write(folder.join("viewer.exe"), b"MZ, and much else that is not an image").unwrap();
}

#[test]
fn a_cd_its_zip_and_one_of_its_files_give_the_thin_series_and_another_can_be_chosen() {
    let (folder, clean) = (tempfile::tempdir().unwrap(), scan_of(Series::axial().plain_files()));
    let (cd, zipped) = (folder.path().join("cd"), folder.path().join("CD.ZIP"));
    write_cd(&cd);
    let mut zip = zip::ZipWriter::new(std::fs::File::create(&zipped).unwrap());
    for file in walkdir::WalkDir::new(&cd).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        zip.start_file(
            file.path().strip_prefix(&cd).unwrap().to_str().unwrap(),
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
        zip.write_all(&std::fs::read(file.path()).unwrap()).unwrap();
    }
    zip.finish().unwrap();
    for path in [&cd, &zipped, &cd.join("DICOM/thin slices é/IM0")] {
        let scan = read(path).unwrap();
        assert!(scan.voxels == clean.voxels && scan.findings == clean.findings, "{path:?}: {:?}", scan.findings);
    }
    assert_eq!(Catalogue::of(&cd, &quiet()).unwrap().series.len(), 3);
    let choose =
        |series: &str| io::read(&cd, &ReadOptions { series: Some(series.into()), ..ReadOptions::default() }, &quiet());
    assert_eq!(["2", "1.1"].map(|series| choose(series).unwrap().voxels.grid().size), [[COLUMNS, ROWS, 26]; 2]);
    assert_says(choose("4").unwrap_err(), "There is no series 4");
}

#[test]
fn with_two_patients_the_user_must_choose() {
    let files = Series::axial()
        .files(|slice, object| set(object, tags::PATIENT_ID, VR::LO, if slice < 30 { "A" } else { "B" }));
    assert!(matches!(in_folder(files, read), Err(ScanError::SeveralPatients(2))));
}

#[test]
fn missing_slices_are_located_and_prevent_planning() {
    let mut files = Series::axial().plain_files();
    files.drain(35..38);
    assert_says(in_folder(files, refusal), "a gap of 8.0 mm at the LPS position (7.0, -11.0, 33.0)");
}

#[test]
fn what_cannot_be_planned_on_is_refused_with_its_cause() {
    let (series, files) = (Series::axial(), Series::axial().plain_files());
    let cut_short = |length: usize| [&files[..62], &[files[62][..length].to_vec()]].concat();
    let later = series.files(|slice, object| set_pixels(object, series.hu(slice).map(|hu| (hu + 1030.0) as u16)));
    for (files, words) in [
        (files[..1].to_vec(), "one slice only"),
        (series.files(|_, object| set_numbers(object, tags::IMAGE_POSITION_PATIENT, &[0.0; 3])), "at one position"),
        (cut_short(files[62].len() - 100), "truncated"),
        (cut_short(150), "truncated"),
        (series.files(|_, object| set(object, tags::MODALITY, VR::CS, "MR")), "modality is MR"),
        (series.files(|_, object| assert!(object.remove_element(tags::IMAGE_ORIENTATION_PATIENT))), "no orientation"),
        (series.files(|_, object| assert!(object.remove_element(tags::PIXEL_SPACING))), "size is unknown"),
        (series.files(|_, object| set(object, tags::ROWS, VR::US, 60000_u16)), "too large"),
        (vec![b"no image".to_vec()], "holds no DICOM image"),
    ] {
        assert_says(in_folder(files, refusal), words);
    }
    let twice = in_folder(files, |folder| {
        write_files(&folder.join("later"), later);
        refusal(folder)
    });
    assert_says(twice, "time series of 2 volumes");
}

#[test]
fn thick_slices_and_a_clipped_vertex_are_findings_that_do_not_prevent_planning() {
    let scan = scan_of(Series::axial().plain_files()[..55].to_vec());
    assert_eq!(Head::of(&scan).unwrap().findings, [Finding::ThickSlices { mm: 2.0 }, Finding::VertexClipped]);
}

#[test]
fn a_damaged_slice_never_panics() {
    let (files, folder) = (Series::axial().plain_files(), tempfile::tempdir().unwrap());
    write_files(folder.path(), files[30..34].to_vec());
    let readable = damaged(&files[34], 700, 300).filter(|copy| {
        std::fs::write(folder.path().join("damaged"), copy).unwrap();
        read(folder.path()).is_ok_and(|scan| !Head::assess(&scan).1.is_empty())
    });
    assert!(readable.count() > 200);
}
