//! Fuzzes web pages.

use super::*;
use crate::testing::fuzz;

#[test]
fn pages() {
    let seed = r#"<meta charset="latin1"> <base href="/a/"> <h1> Kiln </h1> <script> x </script> <ol start="3" > <li> <a href="../b" > <img alt="c" src="d"> </a> </ol>
        <table> <tr> <th colspan="2" > e </th> <tr> <td rowspan="2" > f|g <td> <pre> h </pre> <tr> <td> <table> <tr> <td> &#x1b; </table> </table>"#;
    let url = "https://kiln.example/page".parse().unwrap();
    fuzz::run(500, &[seed], |html| drop(to_text(html, "text/html", &url)));
}
