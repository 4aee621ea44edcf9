//! Lists the paths that may hold secrets. Hidden paths in home are closed unless they are listed here as
//! open, since no list of the places where programs keep credentials could be complete.

use std::path::Path;

use crate::base::config::{Policy, Verdict};

/// Credential paths, relative to home. Access to them is refused, while other hidden paths need consent.
pub const WELL_KNOWN_SECRETS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".pki",
    ".password-store",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".mozilla",
    ".librewolf",
    ".thunderbird",
    ".config/mozilla",
    ".config/google-chrome",
    ".config/chromium",
    ".config/BraveSoftware",
    ".config/microsoft-edge",
    ".config/vivaldi",
    ".config/opera",
    ".var/app",
    "snap/firefox",
    "snap/chromium",
    ".aws",
    ".kube",
    ".config/gcloud",
    ".config/gh",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".cargo/credentials.toml",
    ".cargo/credentials",
    ".config/git/credentials",
];

/// The hidden paths, relative to home, that builds need and that hold no credentials.
#[rustfmt::skip]
pub const TOOLCHAINS: &[&str] = &[
    ".gitconfig", ".gitignore", ".gitignore_global", ".config/git", ".editorconfig", ".tool-versions",
    ".local/bin", ".local/lib", ".nix-profile", ".asdf", ".local/share/mise",
    ".cargo", ".rustup", ".ghcup", ".opam", ".rbenv",
    ".pyenv", ".virtualenvs", ".local/share/pipx", ".local/share/uv/python", ".local/share/uv/tools",
    ".nvm", ".volta", ".bun", ".deno/bin", ".local/share/fnm", ".local/share/pnpm", ".npm/_cacache",
    ".sdkman/candidates", ".m2/repository", ".gradle/caches", ".gradle/wrapper",
];

/// The files, relative to home, that name a package registry. Each is open unless it holds a login.
pub const REGISTRY_SETTINGS: [&str; 4] =
    [".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml"];

/// Blocks on disk I/O.
pub fn holds_no_login(file: &Path) -> bool {
    let has_login = |line: &str| {
        let has_user = line.split_once("://").is_some_and(|(_, address)| address.contains('@'));
        has_user || ["auth", "password", "token", "key"].iter().any(|word| line.contains(word))
    };
    read_settings(file).is_some_and(|text| !text.to_lowercase().lines().any(has_login))
}

/// Reads a package manager's settings, unless they are no plain text file of up to 1 MiB. Blocks on disk I/O.
pub fn read_settings(file: &Path) -> Option<String> {
    let file = file.is_file().then(|| std::fs::File::open(file))?.ok()?;
    String::from_utf8(crate::base::disk::read_at_most(file, 1 << 20).ok()??).ok()
}

/// Folders, relative to home, that many programs share, so none can be a workspace.
pub const SHARED_FOLDERS: [&str; 6] = [".config", ".cache", ".local", ".local/share", ".local/state", ".var"];

const SECRET_FOLDERS: [&str; 6] = [".ssh", ".gnupg", ".aws", ".kube", ".password-store", ".docker"];
#[rustfmt::skip]
const SECRET_FILES: &[&str] = &[
    ".envrc", ".flaskenv", ".dev.vars", ".secrets", ".netrc", ".pgpass", ".my.cnf", ".pypirc", ".htpasswd",
    ".git-credentials", ".vault-token", ".vault_pass", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
    "master.key", "env.local",
];
/// File stems that are secret when they have an extension in `SETTINGS_ENDINGS`.
const SECRET_STEMS: [&str; 6] =
    ["secret", "secrets", ".secrets", "credentials", "service-account", "service_account"];
const SETTINGS_ENDINGS: [&str; 5] = ["json", "yml", "yaml", "toml", "ini"];
/// The suffixes that editors and users add to backup copies.
const BACKUP_ENDINGS: [&str; 6] = ["~", ".bak", ".old", ".orig", ".save", ".swp"];
const SECRET_ENDINGS: [&str; 5] = [".env", ".tfstate", ".tfstate.backup", ".tfvars", ".kdbx"];
/// The suffixes of sample files such as `.env.example`, which only list the variable names.
const SAMPLES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
/// Config files that builds need. They count as secret only if they contain a token.
const SETTINGS: [&str; 2] = [".npmrc", ".yarnrc.yml"];

/// The policy key that controls access to secrets. No wildcard pattern matches it.
const SECRETS: &str = "secrets";

/// Returns the policy's verdict for `secrets`. The key must be named exactly; patterns do not count.
pub fn on_secrets(policy: &Policy) -> Option<Verdict> {
    let named = policy.rules.iter().filter(|(pattern, _)| pattern.typed.trim().eq_ignore_ascii_case(SECRETS));
    named.map(|(_, verdict)| *verdict).max()
}

/// Whether `path` is named like a secret, such as `.env`, which is closed in any folder.
/// May block on disk I/O.
pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = BACKUP_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
    let (stem, ending) = name.rsplit_once('.').unwrap_or_default();
    if SETTINGS.contains(&name) {
        let has_token =
            |text: String| ["auth", "password"].iter().any(|word| text.to_lowercase().contains(word));
        return path.is_file() && read_settings(path).is_none_or(has_token);
    }
    let variant = [".env.", ".env-", ".env_"].iter().find_map(|start| name.strip_prefix(start));
    let is_secret_file = SECRET_FILES.contains(&name)
        || (SECRET_STEMS.contains(&stem) && SETTINGS_ENDINGS.contains(&ending))
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name.starts_with('.') && name.ends_with("_history"))
        || variant.is_some_and(|variant| !SAMPLES.iter().any(|sample| variant.ends_with(sample)));
    // A folder named `.env` is a Python virtual environment.
    SECRET_FOLDERS.contains(&name) || (is_secret_file && !path.is_dir())
}

#[cfg(test)]
#[test]
fn env_files_and_their_like_are_secret_and_their_samples_are_not() {
    for name in [
        ".env",
        ".env.local",
        ".ENV.production",
        "prod.env",
        ".envrc",
        "id_rsa.bak",
        ".env~",
        ".secrets.toml",
    ] {
        assert!(has_secret_name(&Path::new("/nowhere").join(name)), "{name}");
    }
    for name in
        [".env.example", ".env.local.sample", "env.rs", "secret.rs", ".gitignore", "id_ed25519.pub", ".npmrc"]
    {
        assert!(!has_secret_name(&Path::new("/nowhere").join(name)), "{name}");
    }
}

#[cfg(test)]
#[test]
fn settings_of_over_1_mib_are_not_read_and_count_as_secret() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join(".npmrc");
    for (size, is_secret) in [(1 << 20, false), ((1 << 20) + 1, true)] {
        std::fs::write(&file, "\n".repeat(size)).unwrap();
        assert_eq!((has_secret_name(&file), !holds_no_login(&file)), (is_secret, is_secret));
    }
}
