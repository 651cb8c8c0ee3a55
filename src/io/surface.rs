//! Meshes for manufacture, in LPS millimetres.

use std::io::{Result, Seek, Write};

use zip::write::SimpleFileOptions;

use crate::mesh::{Mesh, area_normal};

/// Only what is one byte in a header, and is text in XML.
fn plain(label: &str) -> String {
    label.chars().filter(|&character| character.is_ascii_alphanumeric() || " =".contains(character)).collect()
}

/// Binary STL, with the note in its header that makes 3D Slicer place it on the scan.
///
/// The `label` follows that note, as far as the header has room.
pub fn write_stl(file: &mut impl Write, mesh: &Mesh, label: &str) -> Result<()> {
    write!(file, "{:80.80}", format!("Calvaria. SPACE=LPS UNITS=mm {}", plain(label)))?;
    file.write_all(&(mesh.triangles.len() as u32).to_le_bytes())?;
    for face @ [a, b, c] in mesh.faces() {
        let normal = area_normal(face).try_normalize(0.0).unwrap_or_default();
        let mut record = [0; 50];
        record[..48].copy_from_slice(bytemuck::bytes_of(&[normal, a.coords, b.coords, c.coords].map(<[f32; 3]>::from)));
        file.write_all(&record)?;
    }
    Ok(())
}

const CONTENT_TYPES: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="model" ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/>
</Types>"#;
const RELATIONSHIPS: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
<Relationship Target="/3D/3dmodel.model" Id="model" Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/>
</Relationships>"#;
const MODEL_START: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<model unit="millimeter" xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">"#;
const MESH_START: &str = r#"<resources><object id="1" type="model"><mesh><vertices>"#;
const MODEL_END: &str = r#"</triangles></mesh></object></resources><build><item objectid="1"/></build></model>"#;

pub fn write_3mf(file: &mut (impl Write + Seek), mesh: &Mesh, label: &str) -> Result<()> {
    let mut model = Vec::from(MODEL_START);
    writeln!(model, r#"<metadata name="Title">{}</metadata>{MESH_START}"#, plain(label))?;
    mesh.vertices.iter().try_for_each(|p| writeln!(model, r#"<vertex x="{}" y="{}" z="{}"/>"#, p.x, p.y, p.z))?;
    model.extend(b"</vertices><triangles>");
    mesh.triangles.iter().try_for_each(|[a, b, c]| writeln!(model, r#"<triangle v1="{a}" v2="{b}" v3="{c}"/>"#))?;
    model.extend(MODEL_END.as_bytes());

    let mut zip = zip::ZipWriter::new(file);
    for (name, bytes) in [
        ("[Content_Types].xml", CONTENT_TYPES.as_bytes()),
        ("_rels/.rels", RELATIONSHIPS.as_bytes()),
        ("3D/3dmodel.model", &model),
    ] {
        zip.start_file(
            name,
            SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Deflated).compression_level(Some(2)),
        )?;
        zip.write_all(bytes)?;
    }
    zip.finish()?;
    Ok(())
}
