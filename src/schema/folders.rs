//! Reads the `key=value` folders in a part's name, as Hive, Spark and Athena write them.

use percent_encoding::percent_decode_str;

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Each key with its value, which is empty for NULL. If a key is repeated, the innermost folder counts.
pub fn folder_values(part_name: &str) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_string(), String::from);
    let folders = part_name.rsplit_once('/').map_or("", |(folders, _)| folders);
    let mut values: Vec<(String, String)> = Vec::new();
    for (key, value) in folders.split('/').filter_map(|folder| folder.split_once('=')) {
        let (key, value) = (decoded(key), if value == NULL_VALUE { String::new() } else { decoded(value) });
        values.retain(|(outer, _)| !outer.eq_ignore_ascii_case(&key));
        values.extend((!key.trim().is_empty()).then_some((key, value)));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_give_values_and_only_percent_escapes_are_decoded() {
        let found =
            folder_values("x/at=10%3A30/a%3Db=c+d=e/=f/at=11%3A30/raw=%FF/n=__HIVE_DEFAULT_PARTITION__/id=7.csv");
        let found: Vec<_> = found.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(found, [("a=b", "c+d=e"), ("at", "11:30"), ("raw", "%FF"), ("n", "")]);
    }
}
