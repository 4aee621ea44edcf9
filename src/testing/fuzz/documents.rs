//! Fuzzes Word and OpenDocument files.

use std::io::Write;

use super::*;
use crate::testing::fuzz;

/// Each seed serves as every part of its file, so that it holds both the definitions and their uses.
const WORD: &str = r#"<d>
    <abstractNum abstractNumId="0"> <lvl ilvl="0"> <start val="3" /> <numFmt val="upperRoman" /> <lvlText val="%1." /> </lvl> </abstractNum>
    <num numId="7"> <abstractNumId val="0" /> <o ilvl="0"> <startOverride val="2" /> </o> </num>
    <footnote id="9"> <p> <t>Net</t> <footnoteReference id="9" /> </p> </footnote> <Relationship Id="r" Target="https://a.example" />
    <p> <pPr> <numPr> <ilvl val="0" /> <numId val="7" /> </numPr> </pPr> <r> <rPr> <strike /> </rPr> <t>10</t> </r>
    <hyperlink id="r"> <t>A</t> </hyperlink> <footnoteReference id="9" /> </p>
    <tr> <trPr> <gridBefore val="1" /> </trPr> <tc> <tcPr> <gridSpan val="3" /> </tcPr> <t>a|b</t> </tc> </tr> </d>"#;
const OPEN_DOCUMENT: &str = r#"<d> <styles> <style name="up"> <text-properties text-position="super" /> </style>
    <list-style name="L"> <l level="1" num-format="a" start-value="3" /> <l level="2" num-format="i" display-levels="2" /> </list-style>
    </styles> <body> <text> <h> <span style-name="up">6</span> <s c="2" /> <note> <p>Net</p> </note> </h>
    <list style-name="L" continue-numbering="true"> <list-item start-value="5" > <p>Rent</p> <list> <list-item> <p>Late</p> </list-item> </list> </list-item> </list>
    <table-row number-rows-repeated="2" > <table-cell value="9" number-columns-repeated="2" /> </table-row> </text> </body> </d>"#;

fn archive(names: &[&str], content: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for name in names {
        archive.start_file(*name, stored).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn fuzz_parts(seed: &str, names: &[&str]) {
    text(&archive(names, seed.as_bytes())).unwrap();
    fuzz::run(700, &[seed], |xml| drop(text(&archive(names, xml))));
}

#[test]
fn word() {
    fuzz_parts(WORD, &["word/document.xml", "word/numbering.xml"]);
}

#[test]
fn open_document() {
    fuzz_parts(OPEN_DOCUMENT, &["content.xml", "mimetype"]);
}

#[test]
fn archives() {
    fuzz::run(300, &[archive(&["word/document.xml"], b"<p><t>Kiln</t></p>")], |file| drop(text(file)));
}
