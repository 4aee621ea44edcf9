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
async fn word_and_opendocument_keep_their_rows_and_lose_what_was_deleted() {
    let rig = Rig::in_project().await;
    let word = "<w:document><w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr>
        <w:r><w:t>Clay &amp; gl</w:t></w:r><w:del><w:r><w:t>old</w:t></w:r></w:del><w:r><w:t>aze</w:t><w:tab/><w:t>&#233;</w:t></w:r></w:p>
        <w:tbl><w:tr><w:tc><w:p><w:t>Day</w:t></w:p></w:tc><w:tc><w:p/></w:tc><w:tc><w:p/></w:tc><w:tc><w:p><w:t>10</w:t></w:p></w:tc></w:tr></w:tbl></w:document>";
    let open = r#"<o:doc><t:tracked-changes><t:p>old</t:p></t:tracked-changes>
        <t:h>Clay &amp;<t:s/>gl<t:span>aze</t:span><t:tab/>é</t:h>
        <a:table-row><a:table-cell><t:p>Day</t:p></a:table-cell><a:table-cell a:number-columns-repeated="2"/>
        <a:table-cell><t:p>10</t:p></a:table-cell><a:table-cell a:number-columns-repeated="16000"/></a:table-row>
        <a:table-row a:number-rows-repeated="1000000"><a:table-cell/></a:table-row></o:doc>"#;
    for file in [archive(&[("word/document.xml", word)]), archive(&[("mimetype", ""), ("content.xml", open)])]
    {
        assert_eq!(read_file(&rig, file).await.unwrap(), "Clay & glaze\té\n| Day |  |  | 10 |\n");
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
