//! The binary, as scripts call it.

use std::path::Path;
use std::process::Command;

use calvaria::io;
use calvaria::volume::{Grid, Point, Volume};
use serde_json::Value;

use crate::cases::names;
use crate::completion::cut;
use crate::support::patient::{LEFT, TUMOUR};
use crate::support::{DEMO, INTACT, assert_near, assert_says, dice, read, skull_of};

/// The exit code, and what was printed on standard output or, on failure, standard error.
pub fn run(folder: &Path, words: &str) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_calvaria"))
        .args(words.split_whitespace())
        .current_dir(folder)
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(if output.status.success() { output.stdout } else { output.stderr }).unwrap(),
    )
}

#[track_caller]
pub fn succeed(folder: &Path, words: &str) -> String {
    let (code, said) = run(folder, words);
    assert_eq!(code, 0, "{said}");
    said
}

pub fn json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn mask(path: &Path) -> Volume<u8> {
    read(path).unwrap().voxels.map(|value| value as u8)
}

#[test]
fn planning_the_demo_writes_an_stl_that_lies_on_the_masks() {
    let folder = tempfile::tempdir().unwrap();
    let (at, plan) = (folder.path(), folder.path().join("plan"));
    assert_says(
        succeed(at, "plan --demo -o plan --device cpu --save-case demo.calvaria"),
        "The networks ran on the CPU",
    );
    let (part, stl) =
        (json(&plan.join("report.json"))["implants"][0].take(), std::fs::read(plan.join("implant-1.stl")).unwrap());
    assert_eq!((&part["file"], &part["side"]), (&"implant-1.stl".into(), &"left".into()));
    assert!(
        String::from_utf8_lossy(&stl[..80]).contains("SPACE=LPS")
            && stl.len() == 84 + 50 * part["triangles"].as_u64().unwrap() as usize
    );
    let corners: Vec<Point> =
        stl[84..].chunks(50).map(|record| bytemuck::pod_read_unaligned::<[f32; 3]>(&record[12..24]).into()).collect();
    let near_missing = mask(&plan.join("missing.nii.gz")).dilated(2);
    assert!(
        corners.iter().filter(|&&corner| near_missing[near_missing.grid.voxel_at(corner).unwrap()] == 1).count()
            > corners.len() * 99 / 100
    );

    assert_eq!(run(at, "plan --demo -o plan").0, 1);
    succeed(at, "plan demo.calvaria -o plan --force");
    assert!(std::fs::read(plan.join("implant-1.stl")).unwrap() == stl);
    assert_says(run(at, "plan demo.calvaria -o inward --direction -1,0,-0.5").1, "failed a check");
    assert_eq!(names(at), ["demo.calvaria", "plan"]);
}

#[test]
fn an_intact_mask_gives_the_skull_and_no_implant_and_one_of_two_defects_can_be_chosen() {
    let folder = tempfile::tempdir().unwrap();
    let (at, [two, _]) = (folder.path(), cut(&[([-1.0, 0.2, 0.6], 20.0), ([0.8, -0.5, 0.6], 13.0)]));
    io::write_volume(&at.join("intact.nrrd"), &INTACT.mask_on(INTACT.grid)).unwrap();
    assert_says(succeed(at, "plan intact.nrrd -o none"), "No defect found");
    assert!(
        json(&at.join("none/report.json"))["implants"] == Value::Array(Vec::new())
            && at.join("none/skull.stl").exists()
    );

    io::write_volume(&at.join("two.nii"), &two.mask_on(two.grid)).unwrap();
    succeed(at, "plan two.nii -o second --defect 2 --material titanium");
    let parts = json(&at.join("second/report.json"))["implants"].take();
    assert_eq!(
        (&parts[0]["file"], &parts[0]["side"], &parts[1]),
        (&"implant-2.stl".into(), &"left".into(), &Value::Null)
    );
    assert_says(run(at, "plan two.nii -o third --defect 3").1, "There is no defect 3");
}

#[test]
fn an_outline_gives_a_part_and_its_guide_and_is_read_back_from_the_plan() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    TUMOUR.save(&at.join("tumour.calvaria")).unwrap();
    let write_outline = |name: &str, points: &[Point]| {
        io::markups::write(&mut std::fs::File::create(at.join(name)).unwrap(), points).unwrap();
    };
    write_outline("drawn.mrk.json", &LEFT.ring(12));
    assert_says(
        succeed(at, "plan tumour.calvaria -o first --outline drawn.mrk.json --kerf 2.4"),
        "guide-2.stl: a slot for a kerf of 2.4",
    );
    let report = json(&at.join("first/report.json"));
    assert!(
        report["implants"][1]["removed"]["bone_mm3"].as_f64() > Some(15e3) && report["implants"][0]["guide"].is_null()
    );
    let host = mask(&at.join("first/skull.nii.gz"));
    assert!(host.grid.all().voxels().all(|voxel| host[voxel] == 0 || LEFT.beside(host.grid.position(voxel)) > -3.0));

    let both = "--outline first/outline-1.mrk.json --outline first/outline-2.mrk.json";
    succeed(at, &format!("plan tumour.calvaria -o second {both}"));
    let again = json(&at.join("second/report.json"));
    for part in [0, 1] {
        let [first, second] =
            [&report, &again].map(|report| report["implants"][part]["volume_mm3"].as_f64().unwrap() as f32);
        assert_near(second / first, 1.0, 0.02);
    }
    assert_eq!(again["implants"][0]["removed"]["bone_mm3"], 0.0);

    write_outline("elsewhere.mrk.json", &LEFT.ring(12).iter().map(|point| point * 2.0).collect::<Vec<_>>());
    let refusal = run(at, "plan tumour.calvaria -o third --outline elsewhere.mrk.json").1;
    ["Implant 2", "from the vault", "plan with --defect 1"].iter().for_each(|words| assert_says(&refusal, words));
}

#[test]
fn a_case_is_saved_neither_into_the_plan_nor_over_another_case() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    std::fs::write(at.join("other.calvaria"), "Calvaria case 1\n").unwrap();
    std::fs::create_dir(at.join("beside")).unwrap();
    for (case, cause) in [
        ("beside/../plan/case.calvaria", "outside the folder"),
        ("other.calvaria", "use --force"),
        ("absent/case.calvaria", "does not exist"),
    ] {
        assert_says(run(at, &format!("plan --demo -o plan --save-case {case}")).1, cause);
    }
    assert_eq!(names(at), ["beside", "other.calvaria"]);
}

#[test]
fn each_segmentation_model_finds_the_skull_and_scribbles_on_another_grid_are_obeyed() {
    let folder = tempfile::tempdir().unwrap();
    let (at, ct) = (folder.path(), io::demo().unwrap().voxels.map(|hu| hu as i16));
    io::write_volume(&at.join("ct.nii"), &ct).unwrap();
    let (mut labels, brain) = (Volume::filled(Grid::centred([99; 3], 0.3), 0_u8), Point::origin());
    labels.update(|[x, y, z], _| u8::from(z == 49 && x.abs_diff(49) < 20 && y.abs_diff(49) < 6));
    io::write_volume(&at.join("labels.nii"), &labels).unwrap();
    for model in ["lean", "cutcnn-3d", "cutcnn-multiview"] {
        succeed(at, &format!("segment ct.nii -o skull.nii --model {model} --scribbles labels.nii"));
        let skull = mask(&at.join("skull.nii"));
        assert!(skull.grid.size == ct.grid.size && dice(&skull, &skull_of(&DEMO).mask_on(ct.grid)) > 0.93, "{model}");
        assert!(skull.grid.box_around([brain], 1.0).voxels().any(|voxel| skull[voxel] == 1), "{model}");
    }
    assert_says(succeed(at, "complete skull.nii -o missing.nii --model bayat"), "Defect 1: left");
}

#[test]
fn evaluate_scores_two_slabs_as_worked_by_hand() {
    let folder = tempfile::tempdir().unwrap();
    for (name, planes) in [("found", 12..14), ("truth", 13..15), ("skull", 0..4)] {
        let slab = Volume::from_voxels(Grid::centred([5, 4, 20], 1.0), |[_, _, z]| u8::from(planes.contains(&z)));
        io::write_volume(&folder.path().join(format!("{name}.nii")), &slab).unwrap();
    }
    let scores: Value =
        serde_json::from_str(&succeed(folder.path(), "evaluate found.nii truth.nii --skull skull.nii")).unwrap();
    let expected = [
        ("dice", 0.5),
        ("border_dice", 2.0 / 3.0),
        ("hd95_mm", 1.0),
        ("hausdorff_mm", 1.0),
        ("mean_surface_distance_mm", 0.5),
        ("surface_dice", 1.0),
    ];
    expected.into_iter().for_each(|(name, value)| assert_near(scores[name].as_f64().unwrap() as f32, value, 1e-5));
}

#[test]
fn wrong_usage_exits_2_and_any_other_failure_1_with_one_sentence() {
    let folder = tempfile::tempdir().unwrap();
    io::write_volume(
        &folder.path().join("air.nii"),
        &Volume::from_voxels(Grid::centred([30; 3], 5.0), |[x, ..]| x as i16 - 1000),
    )
    .unwrap();
    ["plan", "plan --demo -o out --material wood", "segment air.nii", "info air.nii --orientation LLL"]
        .iter()
        .for_each(|words| assert_eq!(run(folder.path(), words).0, 2, "{words}"));
    for (words, cause) in [
        // Only there can a machine have no display.
        #[cfg(target_os = "linux")]
        ("", "calvaria plan"),
        ("plan absent.zip -o out", "does not exist"),
        ("segment air.nii -o out.nii", "no head"),
        ("convert air.nii -o out.png", "must end in .nii"),
        ("convert air.nii -o air.nii", "is the input"),
        ("plan --demo -o out --thickness -3", "The thickness must be"),
        ("plan --demo -o out --model nothing", "There is no model"),
    ] {
        let (code, said) = run(folder.path(), words);
        assert_eq!((code, said.lines().count()), (1, 1), "{words}: {said}");
        assert_says(said, cause);
    }
    assert_says(succeed(folder.path(), "info air.nii"), "Prevents planning: There is no head");
    assert_eq!(names(folder.path()), ["air.nii"]);
}
