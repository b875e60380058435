use fanfare_model::UserId;

use super::{Columns, Header, Row, reader};

fn read(file: impl AsRef<[u8]>, columns: Columns) -> Result<Vec<u64>, String> {
    let name = match &columns {
        Columns::Chosen(name) => name.clone(),
        _ => "user_id".to_owned(),
    };
    let prepare = |header: &Header| {
        let column = header.required(&name)?;
        Ok(move |row: &Row| row.parse::<UserId>(&column))
    };
    let mut ids = Vec::new();
    let outcome = reader::read(file.as_ref(), &columns, prepare, |batch| {
        ids.extend(batch.iter().map(|id| id.0));
        true
    });
    let detail = |problem| serde_json::json!(problem)["detail"].as_str().unwrap().to_owned();
    outcome.map(|()| ids).map_err(detail)
}

fn list(file: impl AsRef<[u8]>) -> Result<Vec<u64>, String> {
    read(file, Columns::Only("user_id"))
}

#[test]
fn s13_every_way_of_saving_gives_the_same_list() {
    for file in [
        "user_id\n7\n8\n",
        "7\n8",
        "\u{feff}user_id\r\n7\r\n8\r\n",
        "\u{feff}7\r8\r",
        "id\n007\n8\n",
        "name;User ID\nSmith, Ann;7\nBo;8\n",
        "USER-ID\tnote\n7\ta,b\n8\t\n",
        "userId|x\n7|1\n8|2",
        "\"user_id\",\"note\"\n\"7\",\"two\nlines\"\n\"8\",\"\"\n",
        "name, user_id \nAnn, \"7\"\nBo,  8\u{a0}\n",
        "\n\nuser_id,\n\n7,\n,\n  \n8,\n\n",
        "Spring sale 2026\nExported by marketing, Monday\n\nuser_id,age\n7,30\n8,31\n",
        "2026 spring sale, first wave\n7\n8\n",
        "sep=;\nuser_id;age\n7;30\n8;31\n",
        ";7;\n;8;\n",
    ] {
        assert_eq!(list(file), Ok(vec![7, 8]), "{file:?}");
    }
    let units = || "\u{feff}User ID\tname\r\n7\t雪\r\n8\té\r\n".encode_utf16();
    assert_eq!(list(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), Ok(vec![7, 8]));
    assert_eq!(list(units().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), Ok(vec![7, 8]));
    assert_eq!(list(b"user_id,name\n7,Ren\xe9\n8,Zo\xeb\n"), Ok(vec![7, 8]));
}

#[test]
fn s14_a_refusal_names_the_line_or_the_columns() {
    let late =
        format!("user_id\r\n{}\r\n1.23457E+17\r\n9\r\n", "123456789012345678\r\n".repeat(4997));
    for (file, cause) in [
        (late.as_str(), "line 5000, column user_id: \"1.23457E+17\" is not an id"),
        ("1.23457E+17\n7\n", "line 1,"),
        ("u123\n7\n", "line 1,"),
        ("7\n-8", "line 2,"),
        ("7\nuser_id\n8\n", "line 2,"),
        ("user_id\n7\n1,234\n", "line 3: the row has more"),
        ("user_id,note\n7,\"a\nb\"\n,c\n", "line 4, column user_id: the cell is empty"),
        ("user_id,note\n7,\"oops\n8,fine\n", "line 2: a quote opens"),
        ("account_id,member_id\n1,2\n", "the columns \"account_id\", \"member_id\""),
        ("account_id,member_id\n1,\n2,\n", "the columns \"account_id\", \"member_id\""),
        ("user_id;User ID\n1;2\n", "\"user_id\", \"User ID\" could each be"),
        ("user_id\tname\n7\t\"Ann\n8\tBo\n9\tCy \"C\" D\n", "line 2: a quote opens"),
        ("Email address,Phone number\n,5551234\n", "the columns \"Email address\""),
        ("NULL\n7\n", "line 1,"),
        ("1,2\n3,4\n", "2 columns and no header"),
        ("PK\u{3}\u{4}\0\0", "not a text file"),
    ] {
        let detail = list(file).unwrap_err();
        assert!(detail.contains(cause), "{file:.40?} gave {detail:?}");
    }
}

#[test]
fn a_chosen_column_must_exist() {
    let chosen = |name: &str| read("user_id,Member ID\n1,2\n", Columns::Chosen(name.to_owned()));
    assert_eq!(chosen("member_id"), Ok(vec![2]));
    assert!(chosen("account").unwrap_err().contains("none is named \"account\""));
}

#[test]
fn an_endless_row_is_refused_early() {
    let endless = format!("user_id,note\n7,\"{}", "x".repeat(3 << 20));
    assert!(list(endless).unwrap_err().starts_with("line 2: the row runs on"));
}
