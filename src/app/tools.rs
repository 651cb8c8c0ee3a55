//! What a click or a drag on the patient does, in any view.

use std::sync::Arc;

use super::Session;
use super::fixtures::Fixture;
use super::theme::Icon;
use crate::case::{Case, Region};
use crate::implant::Edit;
use crate::segment::{Label, Scribble, Seed};
use crate::volume::Point;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Tool {
    #[default]
    Navigate,
    Contrast,
    Ruler,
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
}

impl Tool {
    pub const VIEWING: [Self; 3] = [Self::Navigate, Self::Contrast, Self::Ruler];
    pub const CORRECTING: [Self; 5] = [Self::Bone, Self::NotBone, Self::Eraser, Self::KeepPiece, Self::RemovePiece];
    pub const OUTLINING: [Self; 3] = [Self::Draw, Self::MovePoints, Self::CutBack];
    pub const FIXING: [Self; 3] = [Self::Select, Self::AddHole, Self::Tab];
    pub const SHAPING: [Self; 4] = [Self::Contour, Self::BuildUp, Self::Smooth, Self::Trim];

    /// Its icon, its label, and how it is used.
    pub fn description(self) -> (Icon, &'static str, &'static str) {
        match self {
            Self::Navigate => {
                (Icon::CROSSHAIR, "Navigate", "Click to move the slices there. Drag to turn the 3D view.")
            }
            Self::Contrast => {
                (Icon::CONTRAST, "Window/level", "Drag on a slice: across for the window, up and down for the level.")
            }
            Self::Ruler => (Icon::RULER, "Ruler", "Drag between two points to measure."),
            Self::Bone => (Icon::BRUSH, "Bone", "Paint over bone that was missed. The stroke spreads in 3D."),
            Self::NotBone => (
                Icon::NO_BRUSH,
                "Not bone",
                "Paint inside an object that is not bone. The stroke spreads to its edges.",
            ),
            Self::Eraser => (Icon::ERASER, "Eraser", "Paint over strokes to take them back."),
            Self::KeepPiece => {
                (Icon::TICK, "Keep piece", "Click a loose piece, shown in orange, to make it part of the skull.")
            }
            Self::RemovePiece => (
                Icon::CROSS,
                "Remove piece",
                "Click a piece that is not joined to the skull, such as the jaw, to take it out.",
            ),
            Self::Draw => (
                Icon::OUTLINE,
                "Draw",
                "Click round a region, on the 3D skull or through the slices. Click the first point again, or press Enter, to close it.",
            ),
            Self::MovePoints => (
                Icon::POINTS,
                "Points",
                "Drag a point of the outline to move it. Click the curve to add one, and right-click one to delete it.",
            ),
            Self::CutBack => {
                (Icon::TRIM, "Cut back", "Drag a line right across the outline. The smaller side is dropped.")
            }
            Self::Select => {
                (Icon::POINTS, "Select", "Click a hole, a screw or a tab to resize or delete it. Drag it to move it.")
            }
            Self::AddHole => {
                (Icon::PLUS, "Hole", "Click the implant to make a hole there. Over bone, it is for a screw.")
            }
            Self::Tab => (Icon::TAB, "Tab", "Click the rim to add a fixation tab that lies on the bone."),
            Self::Contour => {
                (Icon::CONTOUR, "Contour", "Drag a point of the implant up to raise the surface, or down to lower it.")
            }
            Self::BuildUp => {
                (Icon::PLUS, "Build up", "Drag a point of the implant up to thicken it there, in place of lost muscle.")
            }
            Self::Smooth => (Icon::BRUSH, "Smooth", "Brush over the implant to even out its bumps and dents."),
            Self::Trim => (Icon::TRIM, "Trim", "Click near the edge to draw the outline back."),
        }
    }

    pub fn is_available(self, case: &Case) -> bool {
        match self {
            _ if Self::CORRECTING.contains(&self) => case.results.maps.is_some(),
            Self::Draw => case.results.skull.is_some(),
            Self::MovePoints | Self::CutBack => !case.regions().is_empty(),
            _ if Self::SHAPING.contains(&self) || Self::FIXING.contains(&self) => {
                case.regions().iter().any(|region| region.make)
            }
            _ => true,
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
        self.paints().is_some() || self.raises() || matches!(self, Self::Ruler | Self::Smooth)
    }
}

/// The tool in hand, and the drag that is under way with it.
pub struct Pen {
    pub tool: Tool,
    pub brush_mm: f32,
    /// Whether a stroke also changes the rest of the object that it lies in.
    pub spreads: bool,
    pub contour_mm: f32,
    pub trim_mm: f32,
    /// By which a region is grown.
    pub margin_mm: f32,
    pub path: Vec<Point>,
    /// The points of the outline that is being drawn.
    pub clicks: Vec<Point>,
    /// The index of the outline's point that is being dragged, and where it is now.
    pub held: Option<(usize, Point)>,
    /// How far a contour drag has raised its point.
    pub rise_mm: f32,
    pub ruler: Option<[Point; 2]>,
    pub fixture: Option<Fixture>,
}

impl Default for Pen {
    fn default() -> Self {
        Self {
            tool: Tool::default(),
            brush_mm: 3.0,
            spreads: true,
            margin_mm: 5.0,
            clicks: Vec::new(),
            held: None,
            contour_mm: 50.0,
            trim_mm: 12.0,
            path: Vec::new(),
            rise_mm: 0.0,
            ruler: None,
            fixture: None,
        }
    }
}

impl Pen {
    pub fn pick(&mut self, tool: Tool) {
        self.tool = tool;
        self.path.clear();
        self.clicks.clear();
        self.held = None;
        self.ruler = None;
        self.fixture = None;
        self.rise_mm = 0.0;
    }

    /// Whether a drag is the tool's, and not the view's.
    pub fn is_down(&self) -> bool {
        !self.path.is_empty() || self.held.is_some()
    }

    /// The width of what the tool touches.
    pub fn diameter_mm(&mut self) -> Option<(&mut f32, std::ops::RangeInclusive<f32>)> {
        let doubled = |radii: std::ops::RangeInclusive<f32>| 2.0 * radii.start()..=2.0 * radii.end();
        match self.tool {
            Tool::Contour | Tool::BuildUp | Tool::Smooth => {
                Some((&mut self.contour_mm, doubled(Edit::CONTOUR_RADIUS_MM)))
            }
            Tool::Trim => Some((&mut self.trim_mm, doubled(Edit::TRIM_RADIUS_MM))),
            tool => tool.paints().map(|_| (&mut self.brush_mm, 1.5..=30.0)),
        }
    }
}

impl Session {
    /// The voxels of the piece at a point, among the loose ones or those of the skull.
    fn piece(&self, at: Point, label: Label) -> Result<Scribble, &'static str> {
        let segmentation = &self.case.results.skull.as_ref().ok_or("Segment the scan first.")?.segmentation;
        let grid = segmentation.skull.field.grid;
        let pieces = if label == Label::Bone { segmentation.loose.clone() } else { segmentation.skull.field.pieces() };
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

    fn scribble(&self, path: Vec<Point>) -> Result<Option<Scribble>, &'static str> {
        let pen = &self.pen;
        let seed = |label: Label| Seed { label, spreads: pen.spreads };
        Ok(match pen.tool {
            Tool::KeepPiece => Some(self.piece(path[0], Label::Bone)?),
            Tool::RemovePiece => Some(self.piece(path[0], Label::NotBone)?),
            tool => tool.paints().map(|label| Scribble::Stroke {
                path,
                radius_mm: pen.brush_mm / 2.0,
                seed: label.map(seed),
            }),
        })
    }

    /// Gives some edits, as one step to undo, to the region that the first is nearest. It selects that.
    fn add_edits(&mut self, edits: Vec<Edit>) -> Result<(), &'static str> {
        let Some(first) = edits.first() else { return Ok(()) };
        let regions = self.regions();
        let nearest = self.case.surveyed().and_then(|survey| Region::nearest(&regions, first.at(), survey.pose()));
        let index = nearest.ok_or("Click on the implant, or beside it.")?;
        self.change(|case| case.edit(|plan| plan.choice(&regions[index]).edits.extend(edits)));
        self.selected = index;
        Ok(())
    }

    /// Ends a click or a drag along the pen's path.
    pub(super) fn lift_pen(&mut self) -> Result<(), &'static str> {
        /// A contour drag that is shorter than this was a click.
        const LEAST_RISE_MM: f32 = 0.05;
        let path = std::mem::take(&mut self.pen.path);
        let mm = std::mem::take(&mut self.pen.rise_mm);
        let Some(&at) = path.first() else { return Ok(()) };
        if let Some(scribble) = self.scribble(path.clone())? {
            self.change(|case| case.edit(|plan| plan.corrections.scribbles.push(Arc::new(scribble))));
        }
        let radius_mm = self.pen.contour_mm / 2.0;
        self.add_edits(match self.pen.tool {
            Tool::AddHole => vec![Edit::hole(at)],
            Tool::Tab => vec![Edit::tab(at)],
            Tool::Trim => vec![Edit::Trim { at, radius_mm: self.pen.trim_mm / 2.0 }],
            Tool::Contour if mm.abs() > LEAST_RISE_MM => vec![Edit::Raise { at, mm, radius_mm }],
            Tool::BuildUp if mm.abs() > LEAST_RISE_MM => vec![Edit::BuildUp { at, mm, radius_mm }],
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
