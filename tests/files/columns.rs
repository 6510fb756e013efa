//! Rules for similar headers, and the members of a zip.

use super::*;

#[test]
fn a_rule_takes_only_the_header_that_it_names() {
    let rules = ["--columns", "Margin %=pct", "--columns", "Margin $=usd:text"];
    assert_eq!(read("Margin,Margin $,Margin %\n4,7,1\n", &rules), ["margin bigint, usd text, pct bigint", "4|7|1"]);
    refused("id,Margin $\n1,7\n", &rules, &["\"Margin %\", and no file has it"]);
    refused("id,Margin $\n1,7\n", &["--columns", "Margin %=-"], &["no file has it"]);
    assert_eq!(read("Margin,Margin %\n4,1\n", &["--columns", "Margin %=-"]), ["margin bigint", "4"]);
}

#[test]
fn a_column_with_no_header_is_skipped_and_typed_by_its_number() {
    let rules = ["--header", "none", "--columns", "2=-", "--columns", "3=:text"];
    assert_eq!(read("1,x,3\n4,y,6\n", &rules), ["column_1 bigint, column_3 text", "1|3", "4|6"]);
}

/// A zip whose members are named in an encoding that it does not state, and each hold their number as `id`.
fn zip_named_in(encoding: &'static encoding_rs::Encoding, names: &[&str]) -> Vec<u8> {
    let names: Vec<_> = names.iter().map(|name| encoding.encode(name).0).collect();
    let stand_ins: Vec<_> =
        names.iter().zip('A'..).map(|(name, letter)| letter.to_string().repeat(name.len())).collect();
    let texts: Vec<_> = (0..names.len()).map(|number| format!("id\n{number}\n")).collect();
    let mut bytes =
        zip(&stand_ins.iter().zip(&texts).map(|(name, text)| (&**name, text.as_bytes())).collect::<Vec<_>>());
    for (stand_in, name) in stand_ins.iter().zip(&names) {
        while let Some(start) = memchr::memmem::find(&bytes, stand_in.as_bytes()) {
            bytes[start..start + name.len()].copy_from_slice(name);
        }
    }
    bytes
}

#[test]
fn member_chooses_among_names_in_any_usual_encoding() {
    for encoding in [encoding_rs::UTF_8, encoding_rs::GBK] {
        // The GBK bytes of 状态 are also valid UTF-8.
        let bill = zip_named_in(encoding, &["账单\\业务明细.CSV", "账单\\业务明细(汇总).csv", "状态.csv"]);
        for (glob, id) in [("*明细.csv", "0"), ("业务明细(汇总).csv", "1"), ("账单/*汇总*", "1"), ("状态*", "2")]
        {
            assert_eq!(read(&bill, &["--member", glob]), ["id bigint", id]);
        }
        refused(&bill, &["--member", "*退款*"], &["no file in the zip matches", "业务明细(汇总).csv"]);
    }
    let japanese = zip_named_in(encoding_rs::SHIFT_JIS, &["売上.csv", "返品.csv"]);
    assert_eq!(read(japanese, &["--member", "返品*", "--encoding", "shift_jis"]), ["id bigint", "1"]);
}

#[test]
fn member_looks_into_an_inner_zip_and_leaves_other_files_alone() {
    let inner = zip(&[("a.csv", b"id\n1\n"), ("b.csv", b"id\n2\n")]);
    let outer = zip(&[("inner.zip", &inner), ("readme.pdf", b"%PDF-1.4")]);
    assert_eq!(read(&outer, &["--member", "b.csv"]), ["id bigint", "2"]);
    assert_eq!(read(&outer, &["--member", "inner.zip"]), ["id bigint", "1", "2"]);
    assert_eq!(read("id\n3\n", &["--member", "b.csv"]), ["id bigint", "3"]);
    import(&outer, &["--member", "[a"]).1.exits(2).says(&["--member"]);
}
