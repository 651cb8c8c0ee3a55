//! Proposes an outline round each defect, each failed flap, and each flap or implant that is still in place.

use super::footprint::outline_of;
use super::rays::Rays;
use super::sheet::{self, Sheet};
use super::wall::is_simple;
use super::{Anatomy, Footprint, Outline, Profile, Restored, Wall, flaps, foreign};
use crate::complete::chart::{self, Chart, SPHERE_MM};
use crate::complete::{Bone, CompletionError, Defect, Pose, SurfaceModel};
use crate::segment::Skull;
use crate::volume::{Field, Point, Vector, Volume};

/// The wall is worked out without the bone this near a gap, which may have sunk or be calcified dura.
const SUSPECT_MM: f32 = 12.0;
/// Sunken bone is looked for in the bays of an opening, and this far around. Further out, the wall's estimate may pass
/// over sound bone, as it does in the temporal fossa.
const SUNKEN_MM: f32 = 3.0;
/// A kerf is no wider than this.
const KERF_MM: f32 = 2.0 * flaps::KERF_RADIUS_MM;
/// A fracture line or a suture that leaves a region is narrower than twice this, and the outline does not follow it.
const CRACK_RADIUS_MM: f32 = 1.6;
/// The same for a skull that is still growing, whose sutures are open.
const SUTURE_RADIUS_MM: f32 = 4.0;
/// How far from an opening a shelf of calcified dura may reach to the rim that it hangs from.
const SHELF_MM: f32 = 25.0;
/// Beside a clean hole, bone that no disc of this radius fits is a rough spot of the rim, and no fragment.
const SLIVER_RADIUS_MM: f32 = 2.5;
/// The 90% band of a true defect's contour is narrower than this over most of it.
const DOUBTFUL_MM: f32 = 4.0;
/// The smallest flap that is turned is about 25 mm across.
const LEAST_FLAP_MM2: f32 = 400.0;
/// Less than this of a defect's opening makes no region.
const LEAST_OPENING_MM2: f32 = 60.0;
/// A hole beside a sound flap is a defect of its own from this size: more than a burr hole and its stretch of kerf.
const BESIDE_FLAP_MM2: f32 = 300.0;
/// A flap with holes over more than this share of it has failed, and is replaced whole.
const SOUND_FLAP_HOLES: f32 = 0.17;
/// An opening is closed by an implant where cement covers this share of it.
const IMPLANT_COVERS: f32 = 0.5;
/// What lies within a kerf is an implant, and no flap, where this share of it is known for cement.
const IMPLANT_SHOWS: f32 = 0.05;
/// The blur that fairs an outline, and how far into the rim that may carry it.
const FAIRING_MM: f32 = 2.2;
const INTO_RIM_MM: f32 = 0.7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Defect,
    /// Partly dissolved, or in fragments.
    FailedFlap,
    FlapInPlace,
    ImplantInPlace,
    Fontanelle,
    /// A gap where the contour is too uncertain to call it a defect, as at a step from motion.
    Doubtful,
}

impl Kind {
    pub fn is_in_place(self) -> bool {
        matches!(self, Self::FlapInPlace | Self::ImplantInPlace)
    }

    /// Whether it only gets a part on request.
    pub fn is_offered(self) -> bool {
        !matches!(self, Self::Defect | Self::FailedFlap)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub outline: Outline,
    pub kind: Kind,
    /// On the contour, as far as can be from the outline.
    pub middle: Point,
    /// One in and beside the rays through bone that an operation has cut free. Any other bone that the skull holds is sound.
    pub remnants: Chart,
    /// Whether the scan ends on its rim.
    pub runs_out_of_view: bool,
}

/// A defect's rays.
struct Opening {
    rays: Rays,
    runs_out_of_view: bool,
}

impl Opening {
    fn of(defect: &Defect, skull: &Skull, pose: &Pose, bone: Option<&Bone>) -> Self {
        const MARGIN_MM: f32 = 12.0;
        let sheet = Sheet::around(pose, &defect.some_points(), MARGIN_MM);
        let restored = Restored { host: skull, bare: skull, bone, defects: &[defect] };
        let open = Profile::of(&sheet, restored, pose, |_| None).opening();
        let is_open = |ray: Vector| {
            let pixel = sheet.pixel(pose.lps_from_atlas * Point::from(ray));
            sheet.grid.nearest(pixel).is_some_and(|pixel| open[pixel])
        };
        Self { rays: Rays::of(is_open), runs_out_of_view: defect.runs_out_of_view }
    }
}

/// Those of some rays whose bone, if they have any, lies wholly under the wall.
fn sunken(rays: &Rays, skull: &Skull, wall: &Wall, surface: &SurfaceModel) -> Rays {
    const STEP_MM: f32 = 0.5;
    /// The wall is only an estimate. Thin bone may lie this far under its outer table, and any bone this far over it.
    const DOUBT_MM: f32 = 4.0;
    let bone = skull.field.sampler(Field::OUTSIDE_MM);
    let beyond_view = skull.view.box_distance();
    rays.filtered(|direction| {
        let ray = (wall.pose.lps_from_atlas * direction).normalize();
        let point = |mm: f32| wall.pose.centre() + ray * mm;
        let [inner, outer] = wall.tables(ray);
        let lowest = inner.min(outer - DOUBT_MM);
        let mut radii = (0..).map(|step| lowest + step as f32 * STEP_MM).take_while(|&mm| mm < outer + 2.0 * DOUBT_MM);
        is_simple(surface, direction) && beyond_view(point(outer)) < 0.0 && radii.all(|mm| bone(point(mm)) > 0.0)
    })
}

/// A fair curve round some rays, on the wall's outer table. It may cut across a nibble in the rim, and hardly into bone.
fn outline_round(rays: &Rays, wall: &Wall) -> Option<Outline> {
    const MARGIN_MM: f32 = 10.0;
    let pose = &wall.pose;
    let points: Vec<Point> = rays.directions().map(|ray| pose.lps_from_atlas * Point::from(ray * SPHERE_MM)).collect();
    let sheet = Sheet::around(pose, &points, MARGIN_MM);
    let atlas_from_lps = pose.atlas_from_lps();
    let inside = Volume::from_fn(sheet.grid, |at| rays.contains(atlas_from_lps * sheet.ray(at)));
    let sharp = sheet::outline_distance(&inside, MARGIN_MM);
    let fair = sharp.clone().blurred(FAIRING_MM).zip(&sharp, |fair, sharp| fair.max(sharp - INTO_RIM_MM));
    outline_of(&sheet, &fair, &Volume::from_fn(sheet.grid, |at| wall.tables(sheet.ray(at))[1])).ok()
}

fn middle_of(footprint: &Footprint, wall: &Wall) -> Point {
    wall.on_outer_table(footprint.sheet.centre + footprint.sheet.ray(footprint.middle()))
}

/// The gaps in the vault, and the bone that they have cut free.
struct Gaps {
    /// With no bone in the wall.
    open: Rays,
    /// Where the outer table is seen to be parted, whatever was predicted.
    parted: Rays,
    remnants: Rays,
    cement: Rays,
    /// What is open and the remnants, with the kerfs between them.
    whole: Rays,
    wall: Wall,
}

impl Gaps {
    /// `None` where the vault has neither a defect nor a flap.
    fn of(defects: &Rays, anatomy: Anatomy, surface: &SurfaceModel) -> Result<Option<Self>, CompletionError> {
        let Anatomy { skull, pose, .. } = anatomy;
        let measured = surface.measure(skull, pose);
        let clefts = flaps::clefts(anatomy, &measured, surface);
        let near_defects = defects.grown(SHELF_MM);
        let cliffs = flaps::cliffs(&measured, surface).within(&near_defects);
        let enclosed = defects.with(&clefts).with(&cliffs).enclosing(flaps::BRIDGE_RADIUS_MM);
        let mut suspects = enclosed.pieces(LEAST_OPENING_MM2);
        suspects.retain(|area| !area.within(defects).is_empty() || area.opened(KERF_MM).area_mm2() > LEAST_FLAP_MM2);
        if suspects.is_empty() {
            return Ok(None);
        }
        let suspect = suspects.iter().sum::<Rays>().grown(SUSPECT_MM);
        let wall = Wall::without(&suspect.on_chart(), &measured, pose, surface)?;
        // The network may know only patches of an implant for cement, so it closes the wall just as bone does.
        let cement = foreign::through_cement(&suspect, anatomy, &wall);
        let loose = flaps::through_loose_pieces(anatomy, &wall).with(&cement.within(defects));
        let bays = defects.enclosing(flaps::BRIDGE_RADIUS_MM).grown(SUNKEN_MM);
        let beside_defects = defects.grown(SUNKEN_MM);
        let shelves = sunken(&near_defects, skull, &wall, surface).without(defects).pieces(LEAST_OPENING_MM2);
        let shelves: Rays = shelves.iter().filter(|shelf| !shelf.within(&beside_defects).is_empty()).sum();
        let open = defects.with(&sunken(&bays, skull, &wall, surface)).with(&shelves).without(&loose);
        if pose.is_growing() {
            // Its bones lie among open sutures just as a flap lies among kerfs.
            let whole = open.with(&loose).opened(SUTURE_RADIUS_MM);
            return Ok(Some(Self { open, parted: clefts, remnants: Rays::none(), cement, whole, wall }));
        }
        let clefts = clefts.within(&suspect).without(&loose);
        let remnants =
            flaps::remnants(&open.with(&clefts)).filtered(|ray| is_simple(surface, ray)).with(&cement.within(defects));
        let open = open.with(&clefts.within(&remnants.grown(2.0 * KERF_MM)));
        let whole = open.with(&remnants).enclosing(0.0).opened(CRACK_RADIUS_MM);
        Ok(Some(Self { open, parted: clefts, remnants, cement, whole, wall }))
    }

    /// Those remnants beside a clean hole that are mostly surrounded by it. The lip of an undercut rim is not.
    fn fragments(&self, remnants: &Rays) -> Rays {
        const BORDER_MM: f32 = 2.0;
        const LEAST_FREE_SHARE: f32 = 0.5;
        let is_free = |piece: &&Rays| {
            let border = piece.grown(BORDER_MM).without(piece);
            border.within(&self.parted).area_mm2() > LEAST_FREE_SHARE * border.area_mm2()
        };
        remnants.pieces(0.0).iter().filter(|piece| !piece.opened(SLIVER_RADIUS_MM).is_empty()).filter(is_free).sum()
    }

    /// The regions in one connected area: itself, and any wide hole beside a sound flap.
    fn regions(&self, area: Rays, defects: &Rays) -> Vec<(Kind, Rays)> {
        let has_defect = area.within(defects).area_mm2() >= LEAST_OPENING_MM2 / 2.0;
        let remnants_mm2 = area.within(&self.remnants).area_mm2();
        if remnants_mm2 < LEAST_FLAP_MM2 {
            return Vec::from_iter(has_defect.then_some((Kind::Defect, area)));
        }
        let holes = area.within(&self.open).opened(flaps::KERF_RADIUS_MM);
        let mut wide = holes.pieces(BESIDE_FLAP_MM2);
        wide.retain(|hole| !hole.within(defects).is_empty());
        let has_failed = holes.area_mm2() > SOUND_FLAP_HOLES * area.area_mm2() || wide.len() > 1;
        if has_defect && has_failed {
            return vec![(Kind::FailedFlap, area)];
        }
        wide.into_iter().map(|hole| (Kind::Defect, hole)).chain([(Kind::FlapInPlace, area)]).collect()
    }
}

fn is_fontanelle(rays: &Rays) -> bool {
    /// The anterior one is up to 5 cm across, in the atlas frame's millimetres, and both lie on the midline.
    const LARGEST_MM2: f32 = 2000.0;
    const OFF_MIDLINE_MM: f32 = 8.0;
    let middle = rays.directions().sum::<Vector>().normalize();
    rays.area_mm2() < LARGEST_MM2 && middle.x.abs() * SPHERE_MM < OFF_MIDLINE_MM && middle.z > 0.0
}

fn is_doubtful(rays: &Rays, bone: Option<&Bone>, pose: &Pose) -> bool {
    let Some(band) = bone.and_then(|bone| bone.uncertainty.as_ref()) else { return false };
    let uncertain = rays.filtered(|ray| chart::value(band, ray) * pose.scale > DOUBTFUL_MM);
    // A hole of several square centimetres is one, however uncertain its contour.
    const SURELY_A_HOLE_MM2: f32 = 1000.0;
    rays.area_mm2() < SURELY_A_HOLE_MM2 && 2.0 * uncertain.area_mm2() > rays.area_mm2()
}

/// The defects, largest first, and then what is only offered. `bone` and `defects` are what was predicted for the skull.
pub fn propose(
    anatomy: Anatomy,
    bone: Option<&Bone>,
    defects: &[Defect],
    surface: &SurfaceModel,
) -> Result<Vec<Proposal>, CompletionError> {
    let Anatomy { skull, pose, .. } = anatomy;
    let openings: Vec<Opening> = defects.iter().map(|defect| Opening::of(defect, skull, pose, bone)).collect();
    let defects: Rays = openings.iter().map(|opening| &opening.rays).sum();
    let Some(gaps) = Gaps::of(&defects, anatomy, surface)? else { return Ok(Vec::new()) };

    let areas = gaps.whole.pieces(LEAST_OPENING_MM2);
    let mut regions: Vec<(Kind, Rays)> = areas.into_iter().flat_map(|area| gaps.regions(area, &defects)).collect();
    regions.sort_by(|a, b| b.1.area_mm2().total_cmp(&a.1.area_mm2()));
    let proposal = |(kind, rays): (Kind, Rays)| {
        let outline = outline_round(&rays, &gaps.wall)?;
        let footprint = Footprint::of(&outline, pose).ok()?;
        let cement = rays.within(&gaps.cement).area_mm2() / rays.area_mm2();
        let kind = match kind {
            Kind::Defect if cement > IMPLANT_COVERS => Kind::ImplantInPlace,
            Kind::FlapInPlace if cement > IMPLANT_SHOWS => Kind::ImplantInPlace,
            Kind::Defect if pose.is_growing() && is_fontanelle(&rays) => Kind::Fontanelle,
            Kind::Defect if is_doubtful(&rays, bone, pose) => Kind::Doubtful,
            kind => kind,
        };
        let remnants = rays.within(&gaps.remnants);
        let remnants = if kind == Kind::Defect { gaps.fragments(&remnants) } else { remnants };
        let mut cut_short = openings.iter().filter(|opening| opening.runs_out_of_view);
        Some(Proposal {
            middle: middle_of(&footprint, &gaps.wall),
            outline,
            kind,
            remnants: remnants.grown(KERF_MM).on_chart(),
            runs_out_of_view: cut_short.any(|opening| !opening.rays.within(&rays).is_empty()),
        })
    };
    let mut proposals: Vec<Proposal> = regions.into_iter().filter_map(proposal).collect();
    proposals.sort_by_key(|proposal| proposal.kind.is_offered());
    Ok(proposals)
}

impl Proposal {
    /// The outline of a defect's opening alone, for a case that was saved before there were regions.
    pub fn of_defect(defect: &Defect, skull: &Skull, pose: &Pose, bone: &Bone) -> Option<Self> {
        let whole = bone.whole.sampler(Field::OUTSIDE_MM);
        let remaining = skull.field.sampler(Field::OUTSIDE_MM);
        let radii = chart::from_fn(|_| SPHERE_MM);
        let restored =
            chart::Vault::measure(|at| whole(at).min(remaining(at)), &skull.view, &pose.lps_from_atlas, &radii);
        let smooth = |chart: &Chart| sheet::fitted(chart, chart.grid.spacing_mm()[0]);
        let vault = chart::Vault { outer: smooth(&restored.outer), thickness: smooth(&restored.thickness) };
        let rays = Opening::of(defect, skull, pose, Some(bone)).rays.enclosing(0.0);
        let wall = Wall::new(*pose, vault);
        let outline = outline_round(Some(&rays).filter(|rays| !rays.is_empty())?, &wall)?;
        let middle = middle_of(&Footprint::of(&outline, pose).ok()?, &wall);
        Some(Self { outline, kind: Kind::Defect, middle, remnants: Rays::none().on_chart(), runs_out_of_view: false })
    }
}
