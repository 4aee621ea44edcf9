//! PDF, Word and OpenDocument files, read by the real Poppler and in the real sandbox.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::support::*;

const SENTENCE: &str = "The kiln reached cone ten on Friday, and the glaze ran.";

/// A page is a line of text, or a black square if that is empty. Poppler does without the table of offsets.
fn pdf(pages: &[&str]) -> String {
    let page = |(index, text): (usize, &&str)| {
        let drawing = if text.is_empty() {
            "9 9 50 50 re f".into()
        } else {
            format!("BT /F 6 Tf 9 50 Td ({text}) Tj ET")
        };
        format!(
            "1{index} 0 obj <</Type/Page/Parent 2 0 R/Contents 2{index} 0 R>> endobj\n\
             2{index} 0 obj <</Length {}>> stream\n{drawing}\nendstream endobj\n",
            drawing.len()
        )
    };
    let kids: Vec<_> = (0..pages.len()).map(|index| format!("1{index} 0 R")).collect();
    format!(
        "%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n2 0 obj <</Type/Pages/Count {}/Kids[{}]/MediaBox[0 0 400 100]\
         /Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj\n{}trailer <</Root 1 0 R>>\n",
        pages.len(),
        kids.join(" "),
        pages.iter().enumerate().map(page).collect::<String>()
    )
}

fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

async fn read_file(rig: &Rig, file: impl AsRef<[u8]>) -> Result<String, String> {
    rig.write("project/file", file);
    rig.call("read", json!({"path": "file"})).await
}

#[tokio::test]
async fn a_pdf_comes_as_text_by_pages_and_its_scanned_pages_as_pictures() {
    let rig = Rig::new().await;
    rig.write("log.pdf", pdf(&[SENTENCE, "", SENTENCE]));
    rig.ok(&["ask", "--attach", "log.pdf", "Summarise"]).await;
    let request = rig.model.last_request();
    assert_has(
        &request.text(),
        &format!("[Page 1]\\n{SENTENCE}\\n[Page 2, as a picture]\\n[Page 3]\\n{SENTENCE}"),
    );
    assert_eq!(picture_sizes(&request.body), [(1568, 392)]);
}

#[tokio::test]
async fn a_long_scan_is_read_in_parts_and_no_page_is_skipped() {
    let rig = Rig::in_project().await;
    assert_has(
        &read_file(&rig, pdf(&[""; 5])).await.unwrap(),
        "[Page 4, as a picture]\n[Cut here. Read on with offset 5.]",
    );
    assert_eq!(picture_sizes(&rig.model.last_request().body).len(), 4);
    assert_eq!(
        rig.call("read", json!({"path": "file", "offset": 5})).await.unwrap(),
        "[Page 5, as a picture]\n"
    );
    assert_eq!(picture_sizes(&rig.model.last_request().body).len(), 5);
}

#[tokio::test]
async fn a_fetched_pdf_is_text() {
    let (rig, site) = (Rig::new().await, Model::start().await);
    site.always("/", Reply::http(200, "content-type: application/pdf\r\n", pdf(&[SENTENCE])));
    let outcome = rig.surface("web.fetch", json!({"url": site.url})).await;
    assert_eq!(outcome["result"]["text"], format!("[Page 1]\n{SENTENCE}\n"));
}

#[tokio::test]
async fn word_and_opendocument_keep_what_changes_a_meaning() {
    let rig = Rig::in_project().await;
    let item = |level, text| {
        format!(
            r#"<p><pPr><numPr><ilvl val="{level}"/><numId val="7"/></numPr></pPr><r><t>{text}</t></r></p>"#
        )
    };
    let word = format!(
        r#"<document><p><r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r><del><r><t>old</t></r></del>
        <r><tab/></r><r><rPr><strike/></rPr><t>500</t></r><r><rPr><vanish/></rPr><t>hidden</t></r>
        <hyperlink id="r1"><r><t>A &amp; é</t></r></hyperlink><r><footnoteReference id="9"/></r></p>{}{}{}
        <tbl><tr><tc><tcPr><gridSpan val="3"/></tcPr><p><t>a|b</t></p></tc><tc><p><t>9</t></p></tc></tr></tbl></document>"#,
        item(0, "Rent"),
        item(1, "Late"),
        item(0, "Deposit")
    );
    let numbering = r#"<n><abstractNum abstractNumId="0"><lvl ilvl="0"><start val="3"/><numFmt val="decimal"/><lvlText val="%1."/></lvl>
        <lvl ilvl="1"><numFmt val="lowerLetter"/><lvlText val="%1.%2)"/></lvl></abstractNum><num numId="7"><abstractNumId val="0"/></num></n>"#;
    let word = archive(&[
        ("word/document.xml", &word),
        ("word/numbering.xml", numbering),
        ("word/_rels/document.xml.rels", r#"<r><Relationship Id="r1" Target="https://a.example"/></r>"#),
        ("word/footnotes.xml", r#"<f><footnote id="9"><p><t>Net</t></p></footnote></f>"#),
        ("word/footer1.xml", "<ftr><p><t>IBAN</t></p></ftr>"),
    ]);
    let open = r#"<doc><automatic-styles><style name="up"><text-properties text-position="super 58%"/></style>
        <style name="out"><text-properties text-line-through-style="solid"/></style>
        <list-style name="L"><l level="1" num-format="1" num-suffix="." start-value="3"/><l level="2" num-format="a" num-suffix=")" display-levels="2"/></list-style>
        </automatic-styles><body><text><tracked-changes><p>old</p></tracked-changes>
        <h>10<span style-name="up">6</span><tab/><span style-name="out">500</span><a href="https://a.example">A &amp;<s/>é</a><note><note-citation>1</note-citation><p>Net</p></note></h>
        <list style-name="L"><list-item><p>Rent</p><list><list-item><p>Late</p></list-item></list></list-item><list-item><p>Deposit</p></list-item></list>
        <table-row><table-cell><p>a|b</p></table-cell><table-cell number-columns-repeated="2"/><table-cell value="9"/>
        <table-cell number-columns-repeated="16000"/></table-row><table-row number-rows-repeated="1000000"><table-cell/></table-row></text></body></doc>"#;
    let open = archive(&[
        ("mimetype", ""),
        ("content.xml", open),
        ("styles.xml", "<s><footer><p>IBAN</p></footer></s>"),
    ]);
    let expected = "[header or footer: IBAN]\n10^(6)\t~~500~~[A & é](https://a.example) [note: Net]\n\
        3. Rent\n  3.a) Late\n4. Deposit\n| a\\|b |  |  | 9 |\n";
    for file in [word, open] {
        assert_eq!(read_file(&rig, file).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_named() {
    let rig = Rig::in_project().await;
    for (file, cause) in [
        (archive(&[("a.txt", "a")]), "of the type ZIP"),
        (archive(&[("xl/workbook.xml", "")]), "of the type XLSX"),
        (archive(&[("word/document.xml", "<a></b>")]), "damaged"),
        (b"%PDF-1.4 and no more".to_vec(), "PDF cannot be read"),
    ] {
        assert_has(&read_file(&rig, file).await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn a_parser_sees_no_home_and_without_a_sandbox_only_our_own_runs() {
    let rig = Rig::in_project().await;
    rig.write("diary", "porphyria");
    let diary = rig.path("diary").display().to_string();
    rig.install("pdftotext", &format!("cat {diary} || echo {SENTENCE}"));
    assert_has(&read_file(&rig, pdf(&[""])).await.unwrap(), SENTENCE);

    rig.install("bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1");
    assert_has(&read_file(&rig, pdf(&[""])).await.unwrap_err(), "only opened in the sandbox");
    assert_eq!(read_file(&rig, png(8, 4)).await.unwrap(), "[A picture.]");
}
