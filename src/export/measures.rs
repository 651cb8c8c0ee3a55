//! A part's measurements, in the words that the window, the command line and the proposal share.

use crate::implant::{Implant, Spread};

/// As labels and values.
pub fn measures(implant: &Implant) -> Vec<(&'static str, String)> {
    let measures = &implant.measures;
    let along_rim = |spread: Spread| format!("{:.2} mm, 95% under {:.2}", spread.median, spread.p95);
    let thickness = |spread: Spread| format!("{:.1} mm, least {:.1}", spread.median, spread.least);
    let band = |spread: Spread| format!("±{:.1} mm, at most ±{:.1}", spread.median, spread.most);
    let [length, width, height] = measures.size_mm;
    let rows = [
        ("Size", Some(format!("{length:.0} × {width:.0} × {height:.0} mm"))),
        ("Volume", Some(format!("{:.1} cm³", measures.volume_mm3 / 1000.0))),
        ("Thickness", measures.thickness_spread_mm.map(thickness)),
        ("Gap to bone", measures.gap_mm.map(along_rim)),
        ("Step at rim", measures.step_mm.map(along_rim)),
        ("Free edge", Some(format!("{:.0} mm", measures.free_edge_mm))),
        (
            "Rests on bone",
            Some(measures.travel_to_seat_mm.map_or("nowhere".into(), |mm| format!("after sinking {mm:.1} mm"))),
        ),
        ("Uncertainty", measures.uncertainty_mm.map(band)),
        ("Symmetry", implant.maps.mean_from_mirror_mm().map(|mm| format!("{mm:.1} mm off the other side"))),
        ("Holes", Some(implant.holes.len().to_string())),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}
