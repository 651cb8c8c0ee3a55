//! Saving, reopening, staleness and the export folder.

use std::path::Path;
use std::sync::Arc;

use calvaria::case::{Case, Made, Part, Parts, Plan, Region};
use calvaria::export::{self, ExportError, Options};
use calvaria::implant::{Edit, Implant, Material};
use calvaria::progress::Progress;
use calvaria::segment::Scribble;

use calvaria::io::Head;
use dicom_core::VR;
use dicom_dictionary_std::tags;

use crate::support::series::{Series, set, write_files};
use crate::support::{CPU, DEMO, assert_near, assert_says, damaged, quiet, read};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1.calvaria");

/// A resection on the demo head, with its volumes coarsened to keep the file small.
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-2.calvaria");
/// The CRC-32 of the triangles of each case's one implant, as the release that saved it exports them.
const FORMAT_1_EXPORTED: u32 = 0x432f_f053;

const FORMAT_2_EXPORTED: u32 = 0xe806_6043;

/// That of a case.
fn exported(case: &Case) -> u32 {
    let folder = tempfile::tempdir().unwrap();
    export::write(case, folder.path(), Options::default(), &quiet()).unwrap();
    let mut checksum = flate2::Crc::new();
    let implant = names(folder.path()).into_iter().find(|name| name.starts_with("implant") && name.ends_with("stl"));
    checksum.update(&std::fs::read(folder.path().join(implant.unwrap())).unwrap()[80..]);
    checksum.sum()
}

fn pdf_text(plan: &Path) -> String {
    let output = std::process::Command::new("pdftotext").arg(plan.join("proposal.pdf")).arg("-").output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

pub fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_reopened_case_exports_the_same_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let [file, first, second] = ["case", "first", "second"].map(|name| folder.path().join(name));
    DEMO.save(&file).unwrap();
    export::write(&DEMO, &first, Options::default(), &quiet()).unwrap();
    export::write(&Case::open(&file).unwrap(), &second, Options::default(), &quiet()).unwrap();
    let expected = [
        "host-bone-1.stl",
        "implant-1.3mf",
        "implant-1.stl",
        "missing.nii.gz",
        "outline-1.mrk.json",
        "proposal.pdf",
        "report.json",
        "skull.nii.gz",
        "skull.stl",
    ];
    assert_eq!(names(&second), expected);
    expected.iter().for_each(|name| {
        assert!(std::fs::read(first.join(name)).unwrap() == std::fs::read(second.join(name)).unwrap(), "{name}")
    });
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&file.metadata().unwrap().permissions()) & 0o077, 0);
}

#[test]
fn a_case_of_format_1_opens_whole() {
    let case = Case::open(FORMAT_1.as_ref()).unwrap();
    let (plan, implant) = (case.plan(), case.parts().unwrap().implant(0).unwrap());
    assert_eq!(
        (plan.settings.material, plan.corrections.scribbles.len(), plan.corrections.lambda, plan.radius_mm),
        (Material::Pmma, 2, 0.5, Some(0.5))
    );
    assert!(matches!(
        case.regions()[0].edits[..],
        [
            Edit::Tab { .. },
            Edit::AddHole { .. },
            Edit::RemoveHole(_),
            Edit::Raise { .. },
            Edit::Trim { .. },
            Edit::Direction { .. }
        ]
    ));
    assert_eq!(
        (&*case.head.identity.patient_name, &*case.results.maps.as_ref().unwrap().model.name),
        ("Demo head", "lean")
    );
    assert_near(implant.mesh.volume_mm3(), implant.measures.volume_mm3, 0.01);
    assert_eq!(exported(&case), FORMAT_1_EXPORTED);

    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    case.save(&file).unwrap();
    assert_eq!(exported(&Case::open(&file).unwrap()), FORMAT_1_EXPORTED);
}

#[test]
fn a_case_of_format_1_can_be_changed_and_an_undo_gives_its_own_part_back() {
    let mut case = Case::open(FORMAT_1.as_ref()).unwrap();
    let saved = case.skull().unwrap().clone();
    case.edit(|plan| plan.corrections.lambda = 3.0);
    case.update_skull(&CPU, &quiet()).unwrap();
    case.undo();
    assert!(Arc::ptr_eq(&case.update_skull(&CPU, &quiet()).unwrap(), &saved), "the skull was cut again");
    assert_eq!(exported(&case), FORMAT_1_EXPORTED);

    case.edit(|plan| plan.settings.thickness_mm = 3.0);
    assert_near(case.update_parts(&CPU, &quiet()).unwrap().implant(0).unwrap().measures.thickness_mm, 3.0, 0.1);
}

#[test]
fn an_outline_where_the_case_holds_no_bone_is_out_of_view() {
    // This case holds only the part of the head around its defect, which is on the left.
    let mut case = Case::open(FORMAT_1.as_ref()).unwrap();
    case.edit(|plan| plan.draw(crate::support::patient::RIGHT.outline(), None));
    assert_says(case.update_restoration(&CPU, &quiet()).unwrap().first_error().unwrap().1, "field of view");
}

#[test]
fn a_case_whose_part_has_no_triangles_is_refused() {
    let mut case = Case::open(FORMAT_1.as_ref()).unwrap();
    let parts = case.parts().unwrap();
    let part = parts.of_regions[0].as_ref().unwrap();
    let implant = Arc::new(Implant { mesh: Default::default(), ..Implant::clone(parts.implant(0).unwrap()) });
    let made = Ok(Made { implant, guide: None });
    let part = Part { made, ..Part::clone(part) };
    case.results.parts = Some(Arc::new(Parts::new(parts.restoration.clone(), vec![Some(Arc::new(part))])));
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    case.save(&file).unwrap();
    assert_says(Case::open(&file).map(drop).unwrap_err(), "damaged");
}

#[test]
fn a_damaged_or_newer_case_is_refused_with_its_cause() {
    let (bytes, file) = (std::fs::read(FORMAT_1).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let refusal = |bytes: &[u8]| {
        std::fs::write(file.path(), bytes).unwrap();
        Case::open(file.path()).map(drop).unwrap_err()
    };
    damaged(&bytes, bytes.len(), 40).for_each(|copy| assert_says(refusal(&copy), "damaged"));
    assert_says(refusal(&bytes[..bytes.len() - 3]), "damaged");
    assert_says(refusal(b"Calvaria case 3\n"), "newer Calvaria");
}

#[test]
fn an_edit_makes_results_stale_and_they_are_not_exported() {
    let (mut case, folder) = (DEMO.clone(), tempfile::tempdir().unwrap());
    case.edit(|plan| plan.settings.clearance_mm = 0.5);
    assert!(case.parts().is_none() && case.restoration().is_some());
    case.undo();
    case.edit(|plan| {
        plan.corrections.scribbles.push(Arc::new(Scribble::Stroke {
            path: vec![[0.0; 3].into()],
            radius_mm: 1.0,
            seed: None,
        }))
    });
    assert!(case.skull().is_none() && case.survey().is_none() && !case.can_redo());
    assert!(matches!(export::write(&case, folder.path(), Options::default(), &quiet()), Err(ExportError::Stale)));
    assert!(names(folder.path()).is_empty());
}

#[test]
fn an_earlier_plan_is_replaced_whole_and_other_files_never() {
    let (case, folder) = (Case::open(FORMAT_1.as_ref()).unwrap(), tempfile::tempdir().unwrap());
    let write = |replace: bool, progress: &Progress| {
        export::write(&case, folder.path(), Options { replace, ..Options::default() }, progress)
    };
    ["report.json", "implant-2.stl"]
        .iter()
        .for_each(|name| std::fs::write(folder.path().join(name), "earlier").unwrap());
    assert_says(write(false, &quiet()).unwrap_err(), "is not empty");

    let cancelled = quiet();
    cancelled.cancel();
    assert_says(write(true, &cancelled).unwrap_err(), "cancelled");
    assert_eq!(names(folder.path()), ["implant-2.stl", "report.json"]);

    write(true, &quiet()).unwrap();
    assert!(!folder.path().join("implant-2.stl").exists() && folder.path().join("implant-1.stl").exists());
    std::fs::write(folder.path().join("letter.txt"), "mine").unwrap();
    assert_says(write(true, &quiet()).unwrap_err(), "letter.txt");
}

#[test]
#[cfg_attr(windows, ignore = "needs pdftotext")]
fn the_patients_name_is_only_exported_on_request_and_stays_text() {
    let mut case = Case::open(FORMAT_1.as_ref()).unwrap();
    Arc::make_mut(&mut case.head).identity.patient_name = "Zebra) Tj (Quagga".into();
    for name_in_pdf in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        export::write(&case, folder.path(), Options { name_in_pdf, ..Options::default() }, &quiet()).unwrap();
        let text = pdf_text(folder.path());
        assert_eq!(
            (text.contains("Zebra) Tj (Quagga"), text.contains("Zebra"), text.contains(&case.code)),
            (name_in_pdf, name_in_pdf, true)
        );
        assert!(!std::fs::read_to_string(folder.path().join("report.json")).unwrap().contains("Zebra"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs pdftotext")]
fn a_name_in_any_script_is_printed() {
    let mut case = Case::open(FORMAT_1.as_ref()).unwrap();
    for name in ["Łukasz Şahin", "Иванов Иван", "山田太郎", "כהן"] {
        Arc::make_mut(&mut case.head).identity.patient_name = name.into();
        let folder = tempfile::tempdir().unwrap();
        export::write(&case, folder.path(), Options { name_in_pdf: true, ..Options::default() }, &quiet()).unwrap();
        assert_says(pdf_text(folder.path()), name);
    }
}

#[test]
fn the_exported_skull_is_small_and_closed_and_unchanged_beside_the_part() {
    let folder = tempfile::tempdir().unwrap();
    export::write(&DEMO, folder.path(), Options::default(), &quiet()).unwrap();
    let bytes = std::fs::read(folder.path().join("skull.stl")).unwrap();
    let corners =
        bytes[84..].chunks(50).flat_map(|record| bytemuck::pod_read_unaligned::<[[u32; 3]; 3]>(&record[12..48]));
    let mut places = std::collections::HashMap::new();
    let mut index = |corner: [u32; 3]| {
        let next = places.len() as u32;
        *places.entry(corner).or_insert(next)
    };
    let triangles = corners.map(&mut index).collect::<Vec<u32>>().as_chunks().0.to_vec();
    let full = DEMO.restoration().unwrap().surface();
    assert!(3 * triangles.len() < full.triangles.len(), "{} of {}", triangles.len(), full.triangles.len());
    assert_eq!(calvaria::mesh::Mesh { vertices: Vec::new(), triangles }.irregular_vertices(), []);
    let implant = crate::implants::part(&DEMO);
    let tree = calvaria::mesh::Tree::new(&implant.mesh);
    let mut beside = full.vertices.iter().filter(|&&vertex| tree.is_near(vertex, 7.5));
    assert!(beside.all(|vertex| places.contains_key(&<[f32; 3]>::from(*vertex).map(f32::to_bits))));
}

#[test]
fn what_a_killed_export_or_save_left_behind_does_not_survive_the_next() {
    let case = Case::open(FORMAT_1.as_ref()).unwrap();
    let home = tempfile::tempdir().unwrap();
    let plan = home.path().join("plan");
    for hidden in [plan.join(".calvaria-killed"), home.path().join(".calvaria-old-plan")] {
        std::fs::create_dir_all(&hidden).unwrap();
        std::fs::write(hidden.join("skull.stl"), "another patient's").unwrap();
    }
    std::fs::write(home.path().join(".calvaria-half"), "half of a case").unwrap();
    let still_writing = std::fs::File::create(home.path().join(".calvaria-busy")).unwrap();
    still_writing.lock().unwrap();

    export::write(&case, &plan, Options::default(), &quiet()).unwrap();
    case.save(&home.path().join("case.calvaria")).unwrap();
    assert!(names(&plan).iter().all(|name| !name.starts_with('.')));
    assert_eq!(names(home.path()), [".calvaria-busy", "case.calvaria", "plan"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs pdftotext")]
fn the_revision_changes_with_the_part_and_is_in_each_of_its_files() {
    let revision = |change: fn(&mut Plan)| crate::implants::designed(change).revision;
    let usual = revision(|_| ());
    assert_ne!(revision(|plan| plan.settings.clearance_mm = 0.31), usual);
    assert_ne!(revision(|plan| plan.settings.material = Material::Pmma), usual);

    let folder = tempfile::tempdir().unwrap();
    export::write(&DEMO, folder.path(), Options::default(), &quiet()).unwrap();
    let label = format!("CASE={} REV={usual} PEEK", DEMO.code);
    assert_says(String::from_utf8_lossy(&std::fs::read(folder.path().join("implant-1.stl")).unwrap()[..80]), &label);
    let mut archive = zip::ZipArchive::new(std::fs::File::open(folder.path().join("implant-1.3mf")).unwrap()).unwrap();
    assert!(std::io::read_to_string(archive.by_name("3D/3dmodel.model").unwrap()).unwrap().contains(&label));
    assert_says(pdf_text(folder.path()), &format!("approve implant 1 in revision {usual}"));
}

#[test]
fn a_case_keeps_the_uids_of_its_source() {
    let uids = [
        (tags::STUDY_INSTANCE_UID, "1.2.11"),
        (tags::SERIES_INSTANCE_UID, "1.2.22"),
        (tags::FRAME_OF_REFERENCE_UID, "1.2.33"),
    ];
    let home = tempfile::tempdir().unwrap();
    let files = Series::axial().files(|_, object| uids.iter().for_each(|&(tag, uid)| set(object, tag, VR::UI, uid)));
    write_files(&home.path().join("scan"), files);
    let file = home.path().join("case.calvaria");
    Case::new(Head::of(&read(&home.path().join("scan")).unwrap()).unwrap()).save(&file).unwrap();
    let identity = Case::open(&file).unwrap().head.identity.clone();
    assert_eq!([identity.study_uid, identity.series_uid, identity.frame_of_reference_uid], uids.map(|(_, uid)| uid));
}

#[test]
fn a_case_of_format_2_opens_whole() {
    let case = Case::open(FORMAT_2.as_ref()).unwrap();
    let regions = case.regions();
    let described = |region: &Region| (region.is_drawn, region.settings.material, region.edits.len());
    assert_eq!(
        regions.iter().map(described).collect::<Vec<_>>(),
        [(false, Material::Pmma, 0), (true, Material::Pmma, 1)]
    );
    let parts = case.parts().unwrap();
    assert!(parts.made(1).unwrap().guide.is_some() && parts.restoration.removal(1).unwrap().bone_mm3 > 1000.0);
    assert_eq!(exported(&case), FORMAT_2_EXPORTED);
}
