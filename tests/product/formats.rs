//! NIfTI and NRRD, masks, and what is not a head.

use std::path::{Path, PathBuf};

use calvaria::io::{self, Head, ReadOptions, Voxels};
use calvaria::volume::{Grid, Vector, Volume};
use nalgebra::{Matrix3, Rotation3};
use tempfile::TempDir;

use crate::support::phantom::{self, assert_true_to_life};
use crate::support::{assert_near, assert_says, damaged, quiet, read, refusal};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn volume<T: io::Stored>(&self, name: &str, volume: &Volume<T>) -> PathBuf {
        io::write_volume(&self.0.path().join(name), volume).unwrap();
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
        self.0.path().join(name)
    }

    /// A NIfTI-1 file of the phantom on `grid`, with some of its header's bytes replaced.
    fn patched(&self, grid: Grid, patches: &[(usize, &[u8])]) -> PathBuf {
        let mut bytes = std::fs::read(self.volume("patched.nii", &phantom::volume(grid))).unwrap();
        patches.iter().for_each(|(at, patch)| bytes[*at..][..patch.len()].copy_from_slice(patch));
        self.file("patched.nii", &bytes)
    }
}

/// The phantom's grid with other steps, about the same centre.
pub fn with_steps(change: Matrix3<f32>) -> Grid {
    let grid = Grid { size: [70; 3], steps: change * phantom::grid().steps, ..phantom::grid() };
    Grid { origin: grid.origin + (phantom::CENTRE - grid.centre()), ..grid }
}

fn mirrored() -> Grid {
    with_steps(Rotation3::from_euler_angles(0.2, 2.0, -0.4) * Matrix3::from_diagonal(&Vector::new(-1.0, 0.9, 1.1)))
}

#[test]
fn what_is_written_reads_back_in_every_format_and_on_a_mirrored_oblique_grid() {
    let (folder, volume) = (Folder::new(), phantom::volume(mirrored()));
    for name in ["a.nii", "tête à l'envers.NII.GZ", "b.Nrrd"] {
        let scan = read(&folder.volume(name, &volume)).unwrap();
        assert_true_to_life(&scan);
        assert!(matches!(scan.voxels, Voxels::Whole(read) if read.values == volume.values));
    }
}

#[test]
fn a_qform_alone_a_sform_alone_and_a_sheared_sform_place_the_phantom() {
    let folder = Folder::new();
    let sheared = with_steps(Matrix3::new(1.0, 0.1, 0.0, 0.0, 1.0, 0.3, 0.0, 0.0, 1.0));
    for (grid, dropped) in [(mirrored(), 254), (phantom::grid(), 254), (mirrored(), 252), (sheared, 252)] {
        assert_true_to_life(&read(&folder.patched(grid, &[(dropped, &[0, 0])])).unwrap());
    }
}

#[test]
fn a_templates_sform_is_never_used_for_millimetres() {
    let folder = Folder::new();
    let larger = 2.2_f32.to_le_bytes();
    let larger_to_ras = (-2.2_f32).to_le_bytes();
    for [qform, sform] in [[1, 4], [1, 2], [0, 4]] {
        let patches: [(usize, &[u8]); 4] =
            [(252, &[qform, 0, sform, 0]), (280, &larger_to_ras), (300, &larger_to_ras), (320, &larger)];
        assert_true_to_life(&read(&folder.patched(phantom::grid(), &patches)).unwrap());
    }
}

#[test]
fn scaled_values_and_metres_are_converted() {
    let (folder, true_grid) = (Folder::new(), phantom::grid());
    let in_metres = Grid { origin: true_grid.origin / 1000.0, steps: true_grid.steps / 1000.0, ..true_grid };
    let mut bytes = std::fs::read(folder.volume(
        "a.nii",
        &Volume { grid: in_metres, ..phantom::volume(true_grid).map(|hu| (f32::from(hu) + 1000.0) / 8.0) },
    ))
    .unwrap();
    bytes[112..120].copy_from_slice(bytemuck::bytes_of(&[8.0_f32, -1000.0]));
    bytes[123] = 1;
    assert_true_to_life(&read(&folder.file("a.nii", &bytes)).unwrap());
}

#[test]
fn a_header_and_image_pair_opens_by_either_name() {
    let folder = Folder::new();
    let bytes = std::fs::read(folder.patched(mirrored(), &[(108, &[0; 4]), (344, b"ni1\0")])).unwrap();
    for path in [folder.file("pair.HDR", &bytes[..348]), folder.file("pair.IMG", &bytes[352..])] {
        assert_true_to_life(&read(&path).unwrap());
    }
}

#[test]
fn big_endian_nifti_2_is_read() {
    let (volume, mut bytes) = (phantom::volume(phantom::grid()), vec![0; 544]);
    let (size, origin) = (volume.grid.size.map(|n| n as i64), volume.grid.origin.cast::<f64>());
    let mut put = |at: usize, field: Vec<u8>| bytes[at..][..field.len()].copy_from_slice(&field);
    put(0, [&540_i32.to_be_bytes()[..], b"n+2\0\r\n\x1a\n", &64_i16.to_be_bytes()].concat());
    put(16, [3, size[0], size[1], size[2]].map(i64::to_be_bytes).concat());
    put(168, 544_i64.to_be_bytes().into());
    put(348, 1_i32.to_be_bytes().into());
    put(
        400,
        [-2.0, 0.0, 0.0, -origin.x, 0.0, -2.0, 0.0, -origin.y, 0.0, 0.0, 2.0, origin.z].map(f64::to_be_bytes).concat(),
    );
    bytes.extend(volume.values.iter().flat_map(|&hu| f64::from(hu).to_be_bytes()));
    assert_true_to_life(&read(&Folder::new().file("two.nii", &bytes)).unwrap());
}

#[test]
fn a_detached_nrrd_in_ras_with_windows_line_ends_is_read() {
    let (folder, volume) = (Folder::new(), phantom::volume(phantom::grid()));
    let ([width, height, depth], origin) = (volume.grid.size, volume.grid.origin);
    folder.file("data.raw", &volume.values.iter().flat_map(|hu| hu.to_be_bytes()).collect::<Vec<_>>());
    let header = format!(
        "NRRD0004\r\n# a comment\r\ntype: signed short int\r\ndimension: 3\r\nspace: right-anterior-superior\r\nsizes: {width} {height} {depth}\r\n\
         space directions: (-2, 0, 0) (0, -2, 0) (0, 0, 2)\r\nendian: big\r\nencoding: raw\r\nspace origin: ({},{},{})\r\ndata file: data.raw\r\n",
        -origin.x, -origin.y, origin.z
    );
    assert_true_to_life(&read(&folder.file("head.nhdr", header.as_bytes())).unwrap());
}

#[test]
fn a_mask_of_any_two_values_is_the_same_skull() {
    let (folder, ct) = (Folder::new(), phantom::volume(phantom::grid()));
    let heads = [[0.0, 1.0], [0.0, 255.0], [-1000.0, 0.5], [7.0, 2.0]].map(|values: [f32; 2]| {
        Head::of(&read(&folder.volume("mask.nii", &ct.map(|hu| values[usize::from(hu > 400)]))).unwrap()).unwrap()
    });
    assert!(heads.iter().all(|head| head.is_mask && head.hu == heads[0].hu));
    assert!(!Head::of(&read(&folder.volume("ct.nii", &ct)).unwrap()).unwrap().is_mask);
}

#[test]
fn an_unknown_or_disputed_left_is_refused_until_the_user_states_it() {
    let (folder, grid) = (Folder::new(), phantom::grid());
    let stated = |path: &Path, letters: &str| {
        let scan = io::read(
            path,
            &ReadOptions { orientation: Some(letters.parse().unwrap()), ..ReadOptions::default() },
            &quiet(),
        )
        .unwrap();
        Head::of(&scan).unwrap().scan_grid.steps.diagonal()
    };
    let bare = folder.patched(grid, &[(252, &[0; 4])]);
    assert_says(refusal(&bare), "no orientation");
    assert_eq!(stated(&bare, "ras"), Vector::new(-2.0, -2.0, 2.0));
    let disputed = folder.patched(grid, &[(280, &2_f32.to_le_bytes())]);
    assert_says(refusal(&disputed), "disagree on left and right");
    assert_eq!(stated(&disputed, "LPS"), Vector::repeat(2.0));
    assert!(["LRS", "LP", "XYZ"].iter().all(|letters| letters.parse::<io::Orientation>().is_err()));
}

#[test]
fn what_cannot_be_planned_on_is_refused_with_its_cause() {
    let (folder, grid) = (Folder::new(), phantom::grid());
    let ct = phantom::volume(grid);
    let scaled = |name: &str, factor: f32| {
        folder.volume(name, &Volume { grid: Grid { steps: grid.steps * factor, ..grid }, ..ct.clone() })
    };
    let whole = std::fs::read(folder.volume("whole.nii.gz", &ct)).unwrap();
    assert_says(refusal(&folder.0.path().join("absent.nii")), "does not exist");
    assert_says(refusal(&folder.file("short.nii.gz", &whole[..whole.len() / 2])), "truncated");
    assert_says(refusal(&folder.file("text.nrrd", b"hello")), "no NRRD header");
    assert_says(refusal(&folder.volume("soft.nii", &ct.map(|hu| hu.min(40)))), "no head");
    assert_says(
        refusal(&folder.volume("windowed.nii", &ct.map(|hu| (hu + 160).clamp(0, 400)))),
        "neither Hounsfield units",
    );
    assert_says(refusal(&scaled("small.nii", 0.1)), "a size that no head has");
    assert_says(refusal(&scaled("large.nii", 10.0)), "a size that no head has");
    assert_says(
        refusal(&folder.patched(grid, &[(40, bytemuck::bytes_of(&[4_i16, 60, 64, 29, 2]))])),
        "time series of 2",
    );
    assert_says(refusal(&folder.patched(grid, &[(42, bytemuck::bytes_of(&[4000_i16; 3]))])), "too large");
    assert_says(refusal(&folder.patched(grid, &[(42, bytemuck::bytes_of(&[1024_i16, 1024, 2000]))])), "truncated");
}

#[test]
fn a_head_to_thigh_scan_is_cropped_to_the_head() {
    let demo = io::demo().unwrap().voxels.map(|hu| hu);
    let head = demo.sampler(-1000.0);
    let grid =
        Grid { size: [150, 110, 400], origin: [-224.0, -164.0, -1080.0].into(), steps: Matrix3::identity() * 3.0 };
    let body = Volume::from_fn(grid, |at| match (at.x / 1.5).hypot(at.y) {
        _ if at.z > -60.0 => head(at),
        ..15.0 => 600.0,
        88.0..95.0 if at.z > -480.0 && at.z < -160.0 && at.z.rem_euclid(28.0) < 12.0 => 600.0,
        ..105.0 if at.z < -140.0 => 30.0,
        _ => -1000.0,
    });
    let found = Head::of(&read(&Folder::new().volume("body.nii", &body)).unwrap()).unwrap();
    assert_near((found.centre - calvaria::volume::Point::new(0.0, 5.0, 12.0)).norm(), 0.0, 20.0);
    assert!(found.hu.grid.extent_mm()[2] < 300.0);
}

#[test]
fn damaged_files_never_panic() {
    let (folder, small) = (
        Folder::new(),
        phantom::volume(Grid { size: [20, 22, 19], steps: Matrix3::identity() * 6.0, ..phantom::grid() }),
    );
    for name in ["a.nii", "a.nii.gz", "a.nrrd"] {
        let bytes = std::fs::read(folder.volume(name, &small)).unwrap();
        let refused = damaged(&bytes, 352, 500)
            .filter(|copy| read(&folder.file(name, copy)).and_then(|scan| Head::of(&scan)).is_err());
        assert!(refused.count() >= 167, "{name}: fewer were refused than were cut short");
    }
}

#[test]
fn shifted_or_scaled_values_are_calibrated_with_a_finding_and_an_mri_is_refused() {
    let folder = Folder::new();
    let ct = io::demo().unwrap().voxels.map(|hu| hu);
    let head = |name: &str, volume: &Volume<f32>| Head::of(&read(&folder.volume(name, volume)).unwrap()).unwrap();
    let true_head = head("true.nii", &ct);
    assert_eq!(true_head.findings, []);
    for (gain, shift) in [(1.0, 1000.0), (0.7, 0.0), (1.0 / 4000.0, 0.25)] {
        let calibrated = head("other.nii", &ct.map(|hu| gain * hu + shift));
        assert_says(&calibrated.findings[0], "shifted or scaled");
        for at in [[0.0, 0.0, 0.0], [0.0, 0.0, 77.0]] {
            let [own, truth] = [&calibrated, &true_head].map(|head| head.hu.sampler(0.0)(at.into()));
            assert_near(own, truth, 50.0);
        }
    }
    // Bone is dark, and the tissue has every brightness.
    let is_tissue = |hu: f32| (-300.0..200.0).contains(&hu);
    let mri = Volume::from_voxels(ct.grid, |voxel| {
        f32::from(is_tissue(ct[voxel])) * (500.0 + 300.0 * (voxel[1] as f32 / 3.0).sin())
    });
    assert_says(refusal(&folder.volume("mri.nii", &mri)), "neither Hounsfield units");
}
