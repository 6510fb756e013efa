//! Bills, reports and unloads: totals, notes, preambles, headers of several rows, guards and escapes.

use super::*;

const HEADER: &str = "name,city,amount\n";
const PEOPLE: &str = "Ann,Oslo,10\nBob,Rome,25\nCy,Bern,31\n";

fn people() -> Vec<String> {
    read(format!("{HEADER}{PEOPLE}"), &[])
}

/// The rows of an existing table after an import.
#[track_caller]
fn read_into(columns: &str, bytes: &str, flags: &[&str]) -> Vec<String> {
    let w = World::local(Engine::Sqlite);
    w.sql(&format!("CREATE TABLE t ({columns})"));
    w.put("file", bytes);
    w.import_undated("file", &[&["--mode", "replace"], flags].concat()).is("published");
    w.rows("SELECT * FROM t")
}

/// Checks that the file is refused with this advice, and returns what following it loads.
#[track_caller]
fn advised(file: &str, advice: &str) -> Vec<String> {
    refused(file, &[], &[&format!("Pass {advice} ")]);
    read(file, &advice.split(' ').collect::<Vec<_>>())
}

#[test]
fn the_advised_footer_leaves_out_totals_and_notes_in_any_language() {
    let clean = people();
    for (footer, rows) in [
        ("Yhteensä,,66\n", 1),
        ("Razem,wszystkie,66\n", 1),
        ("합계, --,66\n", 1),
        ("Toplam,66\n", 1),
        ("Ukupno,,66\nPDV,,13\nZa platiti,,79\n", 3),
        ("Celkem,,66\n\nDeals\nExample Ltd\nPage 1\nBy Sam\n", 5),
        ("\nDeals,,\nExample Ltd,,\n", 2),
        ("Source: the sales desk,,\n", 1),
        ("\nExported by:,Sam,\n", 1),
        ("\nkind,region,count\nnew,north,2\n", 2),
    ] {
        assert_eq!(advised(&format!("{HEADER}{PEOPLE}{footer}"), &format!("--footer {rows}")), clean, "{footer}");
    }
    refused(format!("{HEADER}{PEOPLE}Summa,,66\nA note\n"), &["--footer", "1"], &["--footer 2"]);
    assert_eq!(advised("k;v\na;1.200,50\nb;7,25\nYht.;1.207,75\n", "--footer 1")[1..], ["a|1200.5", "b|7.25"]);
}

#[test]
fn the_advised_header_leaves_out_a_total_above_the_rows() {
    for total in ["Kokku,,66\n", "合计,,66\n", ",,66,Grand total\n"] {
        assert_eq!(advised(&format!("Deals\n\n{HEADER}{total}{PEOPLE}"), "--header 3..4"), people(), "{total}");
    }
}

#[test]
fn subtotals_and_notes_among_the_rows_are_refused_until_they_are_skipped() {
    let clean = read(format!("{HEADER}{PEOPLE}Di,Riga,7\nEd,Kiel,9\n"), &[]);
    for rows in [
        "Ann,Oslo,10\nBob,Rome,25\nDelsum,,35\nCy,Bern,31\nDi,Riga,7\nEd,Kiel,9\nDelsum,,47\nI alt,,82\n",
        "Ann,Oslo,10\nNord,,10\nBob,Rome,25\nCy,Bern,31\nSyd,,56\nDi,Riga,7\nEd,Kiel,9\nVest,,16\n",
        "Nord,,35\nAnn,Oslo,10\nBob,Rome,25\nSyd,,47\nCy,Bern,31\nDi,Riga,7\nEd,Kiel,9\n",
        "Ann,Oslo,10\nBob,Rome,25\nCy,Bern,31\n* late entries follow,,\nDi,Riga,7\nEd,Kiel,9\n",
    ] {
        assert_eq!(advised(&format!("{HEADER}{rows}"), "--totals skip"), clean, "{rows}");
        assert_eq!(read(format!("{HEADER}{rows}"), &["--totals", "load"]).len(), rows.lines().count() + 1);
    }
    assert_eq!(advised("k,v\na,4\nb,7\nX,11\nc,5\nd,8\nY,13\n", "--totals skip")[1..], ["a|4", "b|7", "c|5", "d|8"]);
}

#[test]
fn data_that_happens_to_add_up_is_loaded() {
    for file in [
        "name,city,qty\nAnn,Oslo,10\nBob,Rome,20\nCy,Bern,30\n",
        "name,qty\na,4\nb,7\nc,11\n",
        "id,name,qty\n1,a,4\n2,b,7\n3,,11\n",
        "id,qty\n1,10\n2,20\n3,30\n4,60\n",
        "name,qty\na,30\nb,10\nc,20\n",
        "who,change\na,500\nb,-500\nc,250\nd,250\ne,-500\nf,125\ng,125\nh,3\n",
        "name,city,qty\nAnn,Oslo,10\nBob,Rome,20\nCy,,\n",
    ] {
        assert_eq!(read(file, &[]).len(), file.lines().count(), "{file}");
    }
}

#[test]
fn a_total_is_found_across_blocks_and_checkpoints() {
    let rows: String = (0..30_000).map(|n| format!("n{n},c{},{}.25\n", n % 7, n % 90)).collect();
    let total = (0..30_000).map(|n| f64::from(n % 90) + 0.25).sum::<f64>();
    let w = World::local(Engine::Sqlite);
    w.sql("CREATE TABLE t (name text, city text, amount decimal(12,2))");
    w.put("file", format!("{HEADER}{rows}Alles,samen,{total}\n{}", "A note at the end\n".repeat(300)));
    // The second run resumes at a checkpoint, and so has the sum only from the ledger.
    for _ in 0..2 {
        let ran = w.import_undated("file", &["--mode", "replace", "--checkpoint", "64KiB"]);
        ran.is("failed").says(&["row 30002", "--footer 301"]);
        assert_eq!(w.count("t"), 0);
    }
    refused(format!("{HEADER}Alles,samen,{total}\n{rows}"), &[], &["--header 1..2"]);
    refused(format!("{HEADER}{rows}Alles,,{total}\n{rows}"), &[], &["row 30002", "--totals skip"]);
}

#[test]
fn a_short_table_is_found_under_a_long_preamble() {
    let details: String = (0..150).map(|n| format!("Filter,is {n}\n")).collect();
    for preamble in [
        "A note, with a comma\n".repeat(20) + "\n",
        "note\n".repeat(120),
        format!("Weekly\n\nAccount,77\n{details}\nFields\n"),
        "Account,Balance\nMain,5.00\n\n".into(),
    ] {
        assert_eq!(read(format!("{preamble}{HEADER}{PEOPLE}"), &[]), people(), "{preamble}");
        assert_eq!(
            read(preamble.clone() + &format!("{HEADER}{PEOPLE}").replace(',', ";"), &[]),
            people(),
            "{preamble}"
        );
    }
    assert_eq!(advised(&format!("kind,count\nnew,2\nold,1\n\n{HEADER}{PEOPLE}"), "--header 5"), people());
}

#[test]
fn a_header_of_two_rows_names_each_column_by_its_group() {
    let file = "shop,Jan,,Feb,\n,qty,sum,qty,sum\na,1,10,2,20\nb,5,70,9,40\n";
    let columns = "shop text, jan_qty bigint, jan_sum bigint, feb_qty bigint, feb_sum bigint";
    assert_eq!(read(file, &[]), [columns, "a|1|10|2|20", "b|5|70|9|40"]);
    assert_eq!(read(file, &["--header", "1..2"])[0], columns);
    assert_eq!(read(file.replace("shop,Jan,,Feb,\n", ",Jan,Jan,Feb,Feb\nshop"), &[])[0], columns);
    assert_eq!(
        read_into("item text, width int, height int", "item,size,\n,height,width\ndoor,21,9\n", &[]),
        ["door|9|21"]
    );
    let words = "id,name,\n,first,last\nx,Ann,Lee\ny,Bob,Ray\n";
    assert_eq!(advised(words, "--header 1..2")[0], "id text, name_first text, name_last text");
}

#[test]
fn guards_are_removed_and_ordinary_apostrophes_stay() {
    let clean = read("code,name,amount\n007,'t Hooft,-1.5\n012,Lee,2.5\n", &[]);
    for rows in [
        "007\t,'t Hooft,-1.5\n012\t,Lee,2.5\n",
        "\"007\"\t,'t Hooft,\"-1.5\"\t\n\"012\"\t,Lee,\"2.5\"\t\n",
        "\t007,'t Hooft,-1.5\n\t012,Lee,2.5\n",
        "`007,`'t Hooft,`-1.5\n`012,`Lee,`2.5\n",
        "'007,'t Hooft,'-1.5\n'012,Lee,2.5\n",
        "=\"007\",'t Hooft,-1.5\n\"=\"\"012\"\"\",Lee,2.5\n",
    ] {
        assert_eq!(read(format!("code,name,amount\n{rows}"), &[]), clean, "{rows}");
    }
    assert_eq!(read("id,name\n1,'tis\n2,'90s\n", &[])[1..], ["1|'tis", "2|'90s"]);
    assert_eq!(read("id,name\n1,'12'\n2,`ls`\n", &[])[1..], ["1|'12'", "2|`ls`"]);
}

#[test]
fn unloads_keep_their_nulls_escapes_and_empty_strings() {
    let (table, headerless) = ("id int, name text, qty int", ["--header", "none"]);
    let hive = "1\x01\"a\" b\\n\x01\\N\n2\x01\\N\x016\n\\N\x01\\N\x01\\N\n";
    assert_eq!(read_into(table, hive, &headerless), ["1|\"a\" b\\n|NULL", "2|NULL|6", "NULL|NULL|NULL"]);
    let copy = "1\t\"a\"\\tb\\\\N\t\\N\n2\tc\\\nd\\ne\t6\n";
    assert_eq!(read_into(table, copy, &headerless), ["1|\"a\"\tb\\N|NULL", "2|c\nd\ne|6"]);
    assert_eq!(advised("id\tname\n1\ta\\nb\n", "--escape backslash")[1], "1|a\nb");
    assert_eq!(read("id\tpath\n1\tC:\\temp\\new\n", &[])[1], "1|C:\\temp\\new");
    refused("ann\x01oslo\nbob\x01rome\n", &[], &["--header none"]);

    let sqlcmd = "id,name,qty\n--,----,---\n1,ann,NULL\n2,NULL,6\n";
    assert_eq!(advised(sqlcmd, "--nulls NULL")[1..], ["1|ann|NULL", "2|NULL|6"]);
    let empties = |file: &str| read_into(table, file, &[]);
    assert_eq!(empties("id,name,qty\n1,\"\",\"\"\n2,,6\n3,\"a,b\",7\n"), ["1||NULL", "2|NULL|6", "3|a,b|7"]);
    assert_eq!(empties("\"id\",\"name\",\"qty\"\n\"1\",\"\",\"5\"\n"), ["1|NULL|5"]);
}

#[test]
fn quotes_that_pair_up_across_rows_are_asked_about() {
    let file = "sku\ttitle\tqty\nA\t\"Big mug\t1\nB\tscreen 24\"\t5\n";
    assert_eq!(advised(file, "--quotes false").len(), 3);
    assert_eq!(read(file, &["--quotes", "true"]).len(), 2);
}

#[test]
fn a_delimiter_may_have_several_bytes() {
    let with = |delimiter: &str| format!("{HEADER}{PEOPLE}").replace(',', delimiter);
    for delimiter in ["||", "§", "~|~", "\x01"] {
        assert_eq!(read(with(delimiter), &[]), people(), "{delimiter}");
    }
    assert_eq!(read("a<>b\n\"x<>y\"<>1<2\n", &["--delimiter", "<>"])[1], "x<>y|1<2");
    refused(with("^"), &[], &["--delimiter '^'"]);
    refused("a,b|c\nx,y|z\n", &[], &["--delimiter ','", "--delimiter '|'"]);
}

#[test]
fn other_text_never_loads_as_one_column() {
    let html = "<div>\n<table>\n<tr><td>1</td></tr>\n</table>\n";
    for (file, format) in [
        (html, "HTML"),
        ("<ss:Workbook xmlns:ss=\"urn:x\">\n<ss:Row/>\n", "XML"),
        ("MIME-Version: 1.0\nContent-Type: text/html\n", "MHTML"),
        (&format!("Report\n{html}"), "HTML"),
        ("id   name\n1    Ann\n22   Bob\n", "fixed-width"),
        ("INSERT INTO t VALUES (1,'a');\nINSERT INTO t VALUES (2,'b');\n", "SQL"),
        ("- id: 1\n  name: a\n- id: 2\n  name: b\n", "YAML"),
    ] {
        refused(file, &[], &[format, "does not read"]);
    }
    refused(format!("\u{feff}{html}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[], &["HTML"]);
    for file in
        ["Full name\nAnn Lee\nBob Ray\n", "url\nhttp://a/b\nhttp://c/d\n", "<18\nyes\nmaybe\n", "at\n10:00\n11:30\n"]
    {
        assert_eq!(read(file, &[]).len(), 3, "{file}");
    }
}

#[test]
fn a_guessed_header_is_refused_if_another_row_fits_as_well() {
    let amounts = "p1,7.5\np2,9.25\np3,1.5\np4,30.5\n";
    for details in ["Report,Sales\n", "Report,Sales\nOwner,Ann\nDate,2027-01-01\n"] {
        let advice = format!("--header {}", details.lines().count() + 1);
        assert_eq!(
            advised(&format!("{details}product,amount\n{amounts}"), &advice)[0],
            "product text, amount decimal(15,2)"
        );
    }
    let padded = "Report,Sales,\nDate,2027-01-01,\nname,city,role\nAnn,Rome,x\nBob,Oslo,z\n";
    assert_eq!(advised(padded, "--header 3")[0], "name text, city text, role text");

    let names = "name\nSmith, John\nDoe, Jane\n";
    refused(names, &[], &["--header 1 --delimiter tab"]);
    assert_eq!(read(names, &["--header", "1", "--delimiter", "tab"]), ["name text", "Doe, Jane", "Smith, John"]);
    refused("name,city,,\nAnn,Rome,vip,call\nBob,Oslo,,\nCy,Bern,,\n", &[], &["--header 1 "]);
    refused("id,name,,\n1,Ann,x,z\n2,Bob,z,w\n", &[], &["--header 1 "]);
    assert_eq!(read("Staff list\nname,city\nAnn,Rome\nBob,Oslo\n", &[])[0], "name text, city text");
}

#[test]
fn a_footer_does_not_hide_the_guards_of_a_short_file() {
    let bill = "time,app,amount\n`2027-01-01 10:00:00,`wx24b1,`1.50\n`2027-01-01 11:00:00,`wx24b1,`2.25\ncount,sum\n`2,`3.75\n";
    assert_eq!(read(bill, &["--footer", "2"])[1], "2027-01-01 10:00:00|wx24b1|1.5");
}

#[test]
fn a_row_that_is_shaped_like_earlier_data_is_no_subtotal() {
    let file = "date,item,amt\n2027-01-01,a,10.00\n,b,10.00\n,c,7.25\nSubtotal,,27.25\n\
                2027-01-02,d,5.00\n,e,8.00\n,f,13.00\nSubtotal,,26.00\n";
    assert_eq!(read(file, &["--totals", "skip"]).len(), 1 + 6);
}

#[test]
fn rounded_totals_and_full_width_notes_end_a_narrow_table() {
    for (table, footer) in [
        ("alue,myynti\nA,12.3\nB,45.6\nC,7.8\nD,20.1\n", "Yhteensä,85.9\n"),
        ("dir,size\na,12 GB\nb,45 GB\nc,7 GB\n", "Total,64 GB\n"),
        ("country,pop\nFI,55\nSE,104\nNO,54\n", "Source:,Eurostat\n"),
        ("id\n--\n11\n25\n31\n", "\n(3 rows affected)\n"),
    ] {
        assert_eq!(advised(&format!("{table}{footer}"), "--footer 1"), read(table.replace("--\n", ""), &[]));
    }
}

#[test]
fn an_ordinary_row_with_one_sum_by_chance_is_data() {
    let row = |id: u32, quantity: u32, note: &str| format!("{id},Ann,Oslo,{quantity},{}.25,{note}\n", 900 - id * 7);
    let rows: String = [3, 8, 2, 5, 18, 4, 9, 6]
        .into_iter()
        .zip(101..)
        .map(|(quantity, id)| row(id, quantity, if quantity == 18 { "" } else { "gift" }))
        .collect();
    for flags in [&[][..], &["--totals", "skip"]] {
        assert_eq!(read(format!("id,name,city,quantity,price,note\n{rows}"), flags).len(), 1 + 8);
        let with_word_first: String = rows.lines().map(|row| format!("shop,{row}\n")).collect();
        assert_eq!(read(format!("kind,id,name,city,quantity,price,note\n{with_word_first}"), flags).len(), 1 + 8);
    }
}
