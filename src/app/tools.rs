//! What a click or a drag on the patient does, in any view.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Session;
use super::controls::{Controls, Step};
use super::fixtures::Fixture;
use super::theme::Icon;
use crate::case::{Case, Region};
use crate::implant::Edit;
use crate::segment::{Label, Scribble, Seed};
use crate::volume::{Point, Vector};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Tool {
    #[default]
    Navigate,
    Contrast,
    Ruler,
    Angle,
    Tape,
    Bone,
    NotBone,
    Eraser,
    KeepPiece,
    RemovePiece,
    Draw,
    MovePoints,
    CutBack,
    Select,
    AddHole,
    Tab,
    Contour,
    BuildUp,
    Smooth,
    Trim,
    Joint,
}

impl Tool {
    pub const VIEWING: [Self; 5] = [Self::Navigate, Self::Contrast, Self::Ruler, Self::Angle, Self::Tape];
    pub const CORRECTING: [Self; 5] = [Self::Bone, Self::NotBone, Self::Eraser, Self::KeepPiece, Self::RemovePiece];
    pub const OUTLINING: [Self; 3] = [Self::Draw, Self::MovePoints, Self::CutBack];
    pub const FIXING: [Self; 3] = [Self::Select, Self::AddHole, Self::Tab];
    pub const SHAPING: [Self; 4] = [Self::Contour, Self::BuildUp, Self::Smooth, Self::Trim];

    /// Its icon, its label, and how it is used.
    pub fn description(self) -> (Icon, &'static str, &'static str) {
        match self {
            Self::Navigate => {
                (Icon::Crosshair, "Navigate", "Click to move the slices there. Drag to turn the 3D view.")
            }
            Self::Contrast => {
                (Icon::Contrast, "Window/level", "Drag on a slice: across for the window, up and down for the level.")
            }
            Self::Ruler => (Icon::Ruler, "Ruler", "Drag between two points to measure."),
            Self::Angle => (Icon::DraftingCompass, "Angle", "Click one arm, the corner, and the other arm."),
            Self::Tape => {
                (Icon::Route, "Along the skull", "Drag between two points in 3D to measure as a tape would lie.")
            }
            Self::Joint => {
                (Icon::Split, "Move a joint", "Drag a line across the implant. The nearest joint moves onto it.")
            }
            Self::Bone => (Icon::Brush, "Bone", "Paint over bone that was missed. The stroke spreads in 3D."),
            Self::NotBone => {
                (Icon::Ban, "Not bone", "Paint inside an object that is not bone. The stroke spreads to its edges.")
            }
            Self::Eraser => (Icon::Eraser, "Eraser", "Paint over strokes to take them back."),
            Self::KeepPiece => {
                (Icon::Check, "Keep piece", "Click a loose piece, shown in orange, to make it part of the skull.")
            }
            Self::RemovePiece => (
                Icon::X,
                "Remove piece",
                "Click a piece that is not joined to the skull, such as the jaw, to take it out.",
            ),
            Self::Draw => (
                Icon::Lasso,
                "Draw",
                "Click round a region, on the 3D skull or through the slices. Click the first point again, or press Enter, to close it.",
            ),
            Self::MovePoints => (
                Icon::Spline,
                "Points",
                "Drag a point of the outline to move it. Click the curve to add one, and right-click one to delete it.",
            ),
            Self::CutBack => {
                (Icon::Scissors, "Cut back", "Drag a line right across the outline. The smaller side is dropped.")
            }
            Self::Select => (
                Icon::MousePointer2,
                "Select",
                "Click a hole, a screw or a tab to resize or delete it. Drag it to move it.",
            ),
            Self::AddHole => {
                (Icon::CircleDot, "Hole", "Click the implant to make a hole there. Over bone, it is for a screw.")
            }
            Self::Tab => (Icon::Paperclip, "Tab", "Click the rim to add a fixation tab that lies on the bone."),
            Self::Contour => (
                Icon::ArrowUpDown,
                "Contour",
                "Drag a point of the implant up to raise the surface, or down to lower it.",
            ),
            Self::BuildUp => (
                Icon::Mountain,
                "Build up",
                "Drag a point of the implant up to thicken it there, in place of lost muscle.",
            ),
            Self::Smooth => (Icon::Waves, "Smooth", "Brush over the implant to even out its bumps and dents."),
            Self::Trim => (Icon::Scissors, "Trim", "Click near the edge to draw the outline back."),
        }
    }

    pub fn is_available(self, case: &Case) -> bool {
        match self {
            _ if Self::CORRECTING.contains(&self) => case.results.maps.is_some(),
            Self::Draw | Self::Tape => case.results.skull.is_some(),
            Self::MovePoints | Self::CutBack => !case.regions().is_empty(),
            Self::Joint => case.regions().iter().any(|region| region.make && region.settings.pieces > 1),
            _ if self.step() == Some(Step::Part) => {
                case.regions().iter().any(|region| region.make && region.imported.is_none())
            }
            _ => true,
        }
    }

    /// The page that it is on. Those of the toolbar are on every page.
    pub fn step(self) -> Option<Step> {
        match self {
            _ if Self::VIEWING.contains(&self) => None,
            _ if Self::CORRECTING.contains(&self) => Some(Step::Skull),
            _ if Self::OUTLINING.contains(&self) => Some(Step::Regions),
            _ => Some(Step::Part),
        }
    }

    pub fn measures(self) -> bool {
        matches!(self, Self::Ruler | Self::Angle | Self::Tape)
    }

    /// The width of what it touches, and the range of that.
    pub fn diameter_mm(self, controls: &mut Controls) -> Option<(&mut f32, RangeInclusive<f32>)> {
        let doubled = |radii: RangeInclusive<f32>| 2.0 * radii.start()..=2.0 * radii.end();
        match self {
            Self::Contour | Self::BuildUp | Self::Smooth => {
                Some((&mut controls.contour_mm, doubled(Edit::CONTOUR_RADIUS_MM)))
            }
            Self::Trim => Some((&mut controls.trim_mm, doubled(Edit::TRIM_RADIUS_MM))),
            _ => self.paints().map(|_| (&mut controls.brush_mm, 1.5..=30.0)),
        }
    }

    /// For the brushes: the label that they paint.
    pub fn paints(self) -> Option<Option<Label>> {
        match self {
            Self::Bone => Some(Some(Label::Bone)),
            Self::NotBone => Some(Some(Label::NotBone)),
            Self::Eraser => Some(None),
            _ => None,
        }
    }

    /// Whether it pulls a point of the part out or in.
    pub fn raises(self) -> bool {
        matches!(self, Self::Contour | Self::BuildUp)
    }

    pub fn is_dragged(self) -> bool {
        self.paints().is_some()
            || self.raises()
            || matches!(self, Self::Ruler | Self::Tape | Self::Smooth | Self::Joint)
    }
}

/// The tool in hand, and the drag that is under way with it.
#[derive(Default)]
pub struct Pen {
    pub tool: Tool,
    pub path: Vec<Point>,
    /// The points of the outline or the angle that is being drawn.
    pub clicks: Vec<Point>,
    /// The index of the outline's point that is being dragged, and where it is now.
    pub held: Option<(usize, Point)>,
    /// How far a contour drag has raised its point.
    pub rise_mm: f32,
    /// That of the slice on which it was last used.
    pub slice_normal: Option<Vector>,
    pub fixture: Option<Fixture>,
}

impl Pen {
    pub fn pick(&mut self, tool: Tool) {
        *self = Self { tool, ..Self::default() };
    }

    /// Whether a drag is the tool's, and not the view's.
    pub fn is_down(&self) -> bool {
        !self.path.is_empty() || self.held.is_some()
    }
}

impl Session {
    /// The voxels of the piece at a point, among the loose ones or those of the skull.
    fn piece(&self, at: Point, label: Label) -> Result<Scribble, &'static str> {
        let segmentation = &self.case.results.skull.as_ref().ok_or("Segment the scan first.")?.segmentation;
        let grid = segmentation.skull.field.grid;
        let mut pieces = if label == Label::Bone { Vec::new() } else { segmentation.skull.field.pieces() };
        pieces.extend_from_slice(&segmentation.loose);
        let mut near: Vec<_> = grid.box_around([at], 1.5).voxels().collect();
        near.sort_by(|&a, &b| (grid.position(a) - at).norm().total_cmp(&(grid.position(b) - at).norm()));
        match (near.iter().find_map(|&voxel| pieces.iter().position(|piece| piece.contains(voxel))), label) {
            (None, Label::Bone) => Err("There is no loose piece there."),
            (None, Label::NotBone) => Err("There is no bone there."),
            (Some(0), Label::NotBone) => Err("That is joined to the skull: part it first with the Not bone brush."),
            (Some(place), _) => {
                Ok(Scribble::Solid { grid, voxels: pieces[place].clone(), seed: Seed { label, spreads: false } })
            }
        }
    }

    /// `None` where it would erase nothing, so that it does not outdate the part.
    fn stroke(&self, path: Vec<Point>, label: Option<Label>) -> Option<Scribble> {
        let seed = label.map(|label| Seed { label, spreads: self.controls.spreads });
        let stroke = Scribble::Stroke { path, radius_mm: self.controls.brush_mm / 2.0, seed };
        let maps = self.case.maps()?;
        let grid = maps.odds.grid;
        let erases_any = || {
            let seeds = self.case.seeds(maps);
            stroke.voxels_on(&grid).into_iter().any(|voxel| seeds.label(grid.index(voxel)).is_some())
        };
        (label.is_some() || erases_any()).then_some(stroke)
    }

    fn scribble(&self, path: Vec<Point>) -> Result<Option<Scribble>, &'static str> {
        Ok(match self.pen.tool {
            Tool::KeepPiece => Some(self.piece(path[0], Label::Bone)?),
            Tool::RemovePiece => Some(self.piece(path[0], Label::NotBone)?),
            tool => tool.paints().and_then(|label| self.stroke(path, label)),
        })
    }

    /// Gives some edits, as one step to undo, to the region that the first is nearest. It selects that.
    fn add_edits(&mut self, edits: Vec<Edit>) -> Result<(), &'static str> {
        let Some(first) = edits.first() else { return Ok(()) };
        let regions = self.regions();
        let nearest = self.case.surveyed().and_then(|survey| Region::nearest(&regions, first.at(), survey.pose()));
        let index = nearest.ok_or("Click on the implant, or beside it.")?;
        if regions[index].imported.is_some() {
            return Err("That part was made elsewhere, and cannot be edited here.");
        }
        self.change(|case| case.edit(|plan| plan.choice(&regions[index]).edits.extend(edits)));
        self.selected = index;
        Ok(())
    }

    /// Ends a click or a drag along the pen's path.
    pub(super) fn lift_pen(&mut self) -> Result<(), &'static str> {
        /// A contour drag that is shorter than this was a click.
        const LEAST_RISE_MM: f32 = 0.05;
        /// A shorter line does not say which way a joint should run.
        const LEAST_JOINT_MM: f32 = 10.0;
        if self.pen.tool.measures() {
            self.measure();
            return Ok(());
        }
        let path = std::mem::take(&mut self.pen.path);
        let mm = std::mem::take(&mut self.pen.rise_mm);
        let Some((&at, &end)) = path.first().zip(path.last()) else { return Ok(()) };
        if let Some(scribble) = self.scribble(path.clone())? {
            self.change(|case| case.edit(|plan| plan.corrections.scribbles.push(Arc::new(scribble))));
        }
        let radius_mm = self.controls.contour_mm / 2.0;
        self.add_edits(match self.pen.tool {
            Tool::AddHole => vec![Edit::hole(at)],
            Tool::Tab => vec![Edit::tab(at)],
            Tool::Trim => vec![Edit::Trim { at, radius_mm: self.controls.trim_mm / 2.0 }],
            Tool::Contour if mm.abs() > LEAST_RISE_MM => vec![Edit::Raise { at, mm, radius_mm }],
            Tool::BuildUp if mm.abs() > LEAST_RISE_MM => vec![Edit::BuildUp { at, mm, radius_mm }],
            Tool::Joint if (end - at).norm() > LEAST_JOINT_MM => vec![Edit::Joint { at, through: end }],
            Tool::Joint => return Err("Drag a longer line across the implant."),
            Tool::Smooth => dabs(path, radius_mm).into_iter().map(|at| Edit::Smooth { at, radius_mm }).collect(),
            _ => Vec::new(),
        })
    }
}

/// The points of a stroke at which a brush touches, half its radius apart.
fn dabs(mut path: Vec<Point>, radius_mm: f32) -> Vec<Point> {
    path.dedup_by(|later, kept| (*later - *kept).norm() < radius_mm / 2.0);
    path
}
