//! Fuzzes a damaged file of vectors.

use super::*;
use crate::testing::fuzz;

#[test]
fn a_damaged_file_takes_more_and_gives_no_score_that_is_not_a_number() {
    let dir = tempfile::tempdir().unwrap();
    let file = VectorFile(dir.path().join("vectors"));
    file.append("m", &[(1, vec![1.0, 0.0]), (2, vec![0.0, 1.0]), (3, vec![0.5, -0.5])]).unwrap();
    fuzz::run(200, &[fs::read(&file.0).unwrap()], |damaged| {
        fs::write(&file.0, damaged).unwrap();
        let scores = file.similarities(&Embedding { model: "m".into(), vector: vec![0.0, 2.0] }).unwrap();
        assert!(scores.iter().flat_map(|scores| scores.0.values()).all(|score| score.is_finite()));
        file.append("m", &[(4, vec![-1.0, 1.0])]).unwrap();
        assert!(file.keys("m").unwrap().contains(&4));
    });
}
