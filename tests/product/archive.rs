//! The plan as DICOM, for the hospital's archive.

use std::path::Path;

use calvaria::case::Case;
use calvaria::export;
use calvaria::io::{self, Head, ReadOptions};
use calvaria::volume::{Field, Point, Vector};
use dicom_core::VR;
use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;

use crate::cases::names;
use crate::command_line::{run, succeed};
use crate::support::series::{Series, encode, set, set_numbers, set_pixels, write_files};
use crate::support::{DEMO, assert_says, dice, quiet};

const NAME: &str = "Żółć^Łukasz";
const PIXEL_MM: f32 = 1.3;
/// Columns and rows. Their product is no multiple of eight, so frames do not start on a byte.
const PIXELS: [usize; 2] = [145, 175];

/// The demo head as a series of a tilted gantry, whose slices have the UIDs `1.2.9.N`.
pub fn write_demo(folder: &Path) {
    let hu = DEMO.head.hu.sampler(-1000.0);
    let [along, down] = [Vector::x(), Vector::new(0.0, 0.98, -0.199).normalize()];
    let file = |slice: usize| {
        let corner = Point::new(0.0, 0.0, 1.5 * slice as f32 - 70.0)
            - (along * PIXELS[0] as f32 + down * PIXELS[1] as f32) * PIXEL_MM / 2.0;
        let mut object = Series::axial().object(0);
        let texts = [
            (tags::SPECIFIC_CHARACTER_SET, VR::CS, "ISO_IR 192"),
            (tags::PATIENT_NAME, VR::PN, NAME),
            (tags::SOP_CLASS_UID, VR::UI, uids::CT_IMAGE_STORAGE),
            (tags::SOP_INSTANCE_UID, VR::UI, &format!("1.2.9.{slice}")),
            (tags::STUDY_INSTANCE_UID, VR::UI, "1.2.7"),
            (tags::FRAME_OF_REFERENCE_UID, VR::UI, "1.2.8"),
        ];
        texts.into_iter().for_each(|(tag, representation, text)| set(&mut object, tag, representation, text));
        set(&mut object, tags::COLUMNS, VR::US, PIXELS[0] as u16);
        set(&mut object, tags::ROWS, VR::US, PIXELS[1] as u16);
        set_numbers(&mut object, tags::IMAGE_POSITION_PATIENT, corner.coords.as_slice());
        set_numbers(&mut object, tags::IMAGE_ORIENTATION_PATIENT, &[along.as_slice(), down.as_slice()].concat());
        set_numbers(&mut object, tags::PIXEL_SPACING, &[PIXEL_MM; 2]);
        let place =
            |pixel: usize| corner + (along * (pixel % PIXELS[0]) as f32 + down * (pixel / PIXELS[0]) as f32) * PIXEL_MM;
        set_pixels(&mut object, (0..PIXELS[0] * PIXELS[1]).map(|pixel| (hu(place(pixel)) + 1024.0) as u16));
        encode(object, uids::EXPLICIT_VR_LITTLE_ENDIAN)
    };
    write_files(folder, (0..112).map(file));
}

fn text(file: &DefaultDicomObject, tag: dicom_core::Tag) -> String {
    file.element(tag).unwrap().to_str().unwrap().into()
}

fn document(file: &DefaultDicomObject) -> Vec<u8> {
    let length: usize = file.element(tags::ENCAPSULATED_DOCUMENT_LENGTH).unwrap().to_int().unwrap();
    file.element(tags::ENCAPSULATED_DOCUMENT).unwrap().to_bytes().unwrap()[..length].into()
}

#[test]
fn the_files_lie_in_the_sources_study_and_hold_the_skull_the_part_and_the_proposal() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    write_demo(&at.join("ct"));
    succeed(at, "plan ct -o plan --device cpu --save-case ct.calvaria");
    assert!(!at.join("plan/dicom").exists());
    succeed(at, "plan ct.calvaria -o plan --force --dicom --device cpu");
    assert_eq!(names(&at.join("plan/dicom")), ["implant-1.dcm", "proposal.dcm", "segmentation.dcm"]);
    let [model, proposal, segmentation] = ["implant-1", "proposal", "segmentation"]
        .map(|name| dicom_object::open_file(at.join(format!("plan/dicom/{name}.dcm"))).unwrap());
    for file in [&model, &proposal, &segmentation] {
        assert_eq!([tags::PATIENT_NAME, tags::STUDY_INSTANCE_UID].map(|tag| text(file, tag)), [NAME, "1.2.7"]);
    }
    assert_eq!([&model, &segmentation].map(|file| text(file, tags::FRAME_OF_REFERENCE_UID)), ["1.2.8"; 2]);
    assert!(document(&model)[80..] == std::fs::read(at.join("plan/implant-1.stl")).unwrap()[80..]);
    assert!(document(&proposal).starts_with(b"%PDF"));

    let case = Case::open(&at.join("ct.calvaria")).unwrap();
    let parts = case.parts().unwrap();
    let solids: [(&str, &Field); 2] =
        [("Skull", &parts.restoration.host().field), ("Implant 1", &parts.implant(0).unwrap().blank)];
    for (label, solid) in solids {
        let options = ReadOptions { label: Some(label.into()), ..Default::default() };
        let read = io::read(&at.join("plan/dicom/segmentation.dcm"), &options, &quiet())
            .unwrap()
            .voxels
            .map(|value| value as u8);
        let overlap = dice(&read, &solid.mask_on(read.grid));
        assert!(overlap > 0.85, "{label}: {overlap}");
    }
    succeed(at, "plan ct.calvaria -o plan --force --device cpu");
    assert!(!at.join("plan/dicom").exists(), "the patient's name stayed in the manufacturer's folder");

    assert_says(export::write_archive(&case, &at.join("plan"), &quiet()).unwrap_err(), "goes to the manufacturer");
    let folders = [(); 2].map(|()| export::write_archive(&case, at, &quiet()).unwrap());
    assert!(folders[0] != folders[1] && folders.iter().all(|folder| names(folder).len() == 3));
}

#[test]
fn a_source_that_is_not_dicom_or_lacks_its_uids_is_refused_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    let (code, said) = run(folder.path(), "plan --demo -o plan --dicom --device cpu");
    assert!(code == 1 && !folder.path().join("plan").exists());
    assert_says(said, "not read from DICOM");
    write_files(&folder.path().join("bare"), Series::axial().plain_files());
    let head = Head::of(&crate::support::read(&folder.path().join("bare")).unwrap()).unwrap();
    assert_says(export::check_source(&head).unwrap_err(), "the UID of their study");
}
