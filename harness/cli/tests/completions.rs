//! The scripts of `mcp-assay completions`.

use std::process::Command;

fn script(shell: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_mcp-assay")).args(["completions", shell]).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_shell_learns_the_commands_and_options() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = script(shell);
        assert!(["snapshot", "allow-tool", "shrink-time"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_a_command_and_its_options() {
    let complete = |words: &str| {
        let press_tab = r#"COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            $(complete -p mcp-assay | sed 's/.*-F \([^ ]*\).*/\1/') "$1" "${@: -1}" "${@: -2:1}"
            echo "${COMPREPLY[@]}""#;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, script("bash") + press_tab).unwrap();
        let output = Command::new("bash").arg(file.path()).args(words.split(' ')).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_eq!(complete("mcp-assay sn"), "snapshot\n");
    assert_eq!(complete("mcp-assay check --allow-t"), "--allow-tool\n");
    assert_eq!(complete("mcp-assay fuzz --shr"), "--shrink-time\n");
}
