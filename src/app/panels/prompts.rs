//! Questions that hold the window until they are answered.

use eframe::egui::{self, Ui, vec2};

use crate::app::{Action, Prompt, SeriesChoice, Source, theme};

/// The label and the action of each answer. One with no action cannot be given yet.
type Answers = Vec<(&'static str, Option<Action>)>;

fn series(ui: &mut Ui, choice: &mut SeriesChoice) -> Answers {
    ui.heading("Choose a series");
    ui.weak(if choice.catalogue.choice(None).is_ok() {
        "The best one to plan on is chosen."
    } else {
        "These files show several patients."
    });
    egui::ScrollArea::vertical().max_height(400.0).show(ui, |ui| {
        for (place, (series, thumbnail)) in choice.catalogue.series.iter().zip(&choice.thumbnails).enumerate() {
            let who = series.identity();
            let text = format!(
                "Series {}: {}\n{}\n{}  {}  {}",
                place + 1,
                who.description,
                series.summary(),
                who.patient_name,
                who.patient_id,
                who.date
            );
            ui.horizontal(|ui| {
                match thumbnail {
                    Some(texture) => {
                        drop(ui.add(egui::Image::new((texture.id(), vec2(72.0, 72.0))).alt_text("The middle slice")))
                    }
                    None => drop(ui.allocate_space(vec2(72.0, 72.0))),
                }
                ui.selectable_value(&mut choice.chosen, Some(place), text);
            });
        }
    });
    vec![("Open series", choice.chosen.map(|place| Action::Open(Source::Series(choice.catalogue.clone(), place))))]
}

fn body(ui: &mut Ui, prompt: &mut Prompt, actions: &mut Vec<Action>) -> Answers {
    match prompt {
        Prompt::Unsaved(action) => {
            ui.heading("Save this case?");
            ui.label("It has work that is not saved.");
            vec![
                ("Save case", Some(Action::Save { ask: false, then: Some(action.clone()) })),
                ("Don't save", Some(Action::Discarding(action.clone()))),
            ]
        }
        Prompt::Replace(folder) => {
            ui.heading("Replace the earlier plan?");
            ui.label(format!("{} already exists. Every file of the plan in it will be replaced.", folder.display()));
            vec![("Replace", Some(Action::Export { folder: folder.clone(), replace: true }))]
        }
        Prompt::Orientation(reorienting) => vec![("Open scan", super::orientation::show(ui, reorienting))],
        Prompt::Segment { source, segments } => {
            ui.heading("Which segment is the skull?");
            egui::ScrollArea::vertical().max_height(400.0).show(ui, |ui| {
                for (number, name) in &segments.0 {
                    let open = || Action::Open(Source::Labelled(Box::new(source.clone()), *number));
                    actions.extend(ui.button(format!("{number}: {name}")).clicked().then(open));
                }
            });
            Vec::new()
        }
        Prompt::Series(choice) => series(ui, choice),
        Prompt::Shortcuts => {
            ui.heading("Keyboard and mouse");
            egui::ScrollArea::vertical().max_height(480.0).show(ui, super::shortcuts::list);
            Vec::new()
        }
    }
}

/// Returns whether the prompt has been answered or dismissed.
pub fn show(context: &egui::Context, prompt: &mut Prompt, actions: &mut Vec<Action>) -> bool {
    let frame = egui::Frame::popup(&context.global_style()).inner_margin(18);
    let modal = egui::Modal::new(egui::Id::unique("prompt")).frame(frame).show(context, |ui| {
        ui.set_width(460.0);
        let before = actions.len();
        let answers = body(ui, prompt, actions);
        ui.add_space(10.0);
        let back = ui.horizontal(|ui| {
            for (place, (label, action)) in answers.into_iter().enumerate() {
                let button = egui::Button::new(label).fill(if place == 0 { theme::ACCENT } else { theme::CONTROL });
                actions.extend(ui.add_enabled(action.is_some(), button).clicked().then_some(action).flatten());
            }
            ui.button("Go back").clicked()
        });
        back.inner || actions.len() > before
    });
    modal.should_close() || modal.inner
}
