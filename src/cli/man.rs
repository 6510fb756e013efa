//! `bucketload man`

/// Writes a single man page, with each command's options under its name.
pub fn write_page(program: &clap::Command, out: &mut Vec<u8>) -> std::io::Result<()> {
    clap_mangen::Man::new(program.clone()).render(out)?;
    // The options of inspect are among those of import.
    let has_own_options =
        |command: &&clap::Command| command.get_arguments().next().is_some() && command.get_name() != "inspect";
    for command in program.get_subcommands().filter(has_own_options) {
        let mut options = Vec::new();
        clap_mangen::Man::new(command.clone()).render_options_section(&mut options)?;
        let heading = format!(".SH {}", command.get_name().to_uppercase());
        out.extend(String::from_utf8_lossy(&options).replace(".SH ", ".SS ").replace(".SS OPTIONS", &heading).bytes());
    }
    Ok(())
}
