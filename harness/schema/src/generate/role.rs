//! What a string or number stands for, judged by its format, name and description.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Free,
    Id,
    /// Something with a syntax of its own, and an ordinary value of it.
    Like(&'static str),
    /// A point in time: an earlier and a later value.
    Moment(&'static str, &'static str),
    Path,
    Sql,
    Url,
    Host,
    Email,
    Ipv4,
    Ipv6,
    Port,
    /// How long the tool will take.
    Wait {
        in_millis: bool,
    },
    /// How long the tool may take.
    Timeout {
        in_millis: bool,
    },
    /// A count, size or position, and an ordinary value of it.
    Quantity(u16),
}

const DATE: Role = Role::Moment("2024-01-15", "2024-12-31");
const DATE_TIME: Role = Role::Moment("2024-01-15T12:30:00Z", "2024-12-31T23:59:59Z");
const CLOCK: Role = Role::Moment("12:30", "23:59");
pub(super) const USUAL_UUID: &str = "123e4567-e89b-42d3-a456-426614174000";
const UUID: Role = Role::Like(USUAL_UUID);

const BY_FORMAT: &[(&str, Role)] = &[
    ("uri url iri uri-reference iri-reference uri-template", Role::Url),
    ("hostname idn-hostname", Role::Host),
    ("email idn-email", Role::Email),
    ("ipv4 ip ipvanyaddress", Role::Ipv4),
    ("ipv6", Role::Ipv6),
    ("date", DATE),
    ("date-time", DATE_TIME),
    ("time", Role::Moment("12:30:00Z", "23:59:59Z")),
    ("duration", Role::Like("PT0S")),
    ("uuid uuid4 guid", UUID),
    ("byte base64", Role::Like("dGVzdA==")),
    ("json-pointer", Role::Like("/test")),
    ("path file-path directory-path", Role::Path),
];

const ADDRESSES: &[(&str, Role)] = &[
    ("url uri href link endpoint website webhook origin proxy dsn", Role::Url),
    ("host hostname domain fqdn server", Role::Host),
    ("email mail recipient cc bcc", Role::Email),
    ("ip ipv cidr", Role::Ipv4),
];

const TEXT_BY_NAME: &[(&str, Role)] = &[
    ("timezone tz", Role::Like("UTC")),
    ("path dir directory folder cwd file filename filepath root", Role::Path),
    ("sql", Role::Sql),
    ("date day birthday", DATE),
    ("datetime timestamp time at since until before after", DATE_TIME),
    ("uuid guid", UUID),
    ("id", Role::Id),
    ("duration delay interval sleep wait", Role::Wait { in_millis: false }),
    ("timeout", Role::Like("5s")),
    ("glob", Role::Like("*")),
    ("json", Role::Like("{}")),
    ("language lang", Role::Like("en")),
    ("locale", Role::Like("en-US")),
    ("country", Role::Like("US")),
    ("currency", Role::Like("USD")),
    ("city location", Role::Like("London")),
    ("color colour", Role::Like("#336699")),
    ("phone", Role::Like("+12025550100")),
    ("version", Role::Like("1.0.0")),
    ("selector", Role::Like("body")),
    ("expression", Role::Like("1 + 1")),
    ("year", Role::Like("2024")),
    ("count limit number page size", Role::Like("2")),
];

const TEXT_BY_DESCRIPTION: &[(&str, Role)] = &[
    ("yyyy-mm-ddt", DATE_TIME),
    ("yyyy-mm-dd hh", Role::Moment("2024-01-15 12:30:00", "2024-12-31 23:59:59")),
    ("yyyy-mm-dd", DATE),
    ("hh:mm:ss", Role::Moment("12:30:00", "23:59:59")),
    ("hh:mm", CLOCK),
];

const NUMBER_BY_NAME: &[(&str, Role)] = &[
    ("id", Role::Id),
    ("port", Role::Port),
    ("offset skip index start from min", Role::Quantity(0)),
    ("page", Role::Quantity(1)),
    ("count step limit size depth total max end to", Role::Quantity(3)),
    ("width height", Role::Quantity(640)),
    ("year", Role::Quantity(2024)),
];

impl Role {
    pub fn of_text(name: &str, description: &str, format: Option<&str>) -> Self {
        if let Some(role) = format.and_then(|format| look_up(BY_FORMAT, format)) {
            return role;
        }
        let (mut name, described) = (words(name), prose_words(description));
        // The letter in `time_a` only tells it from `time_b`.
        if name.len() > 1 {
            name.pop_if(|last| last.len() == 1);
        }
        let mentions = |list: &str| described.iter().any(|word| is_in(list, word));
        let last = name.last().map_or("", String::as_str);
        // `url_path` and `server_id` are no addresses, but `host_name` and `ip_address` are.
        let head = match name.as_slice() {
            [.., kind, generic] if is_in("name address addr string list", generic) => kind,
            _ => last,
        };
        if let Some(role) = look_up(ADDRESSES, head) {
            return role;
        }
        let lower = description.to_lowercase();
        let layout = TEXT_BY_DESCRIPTION.iter().find(|(phrase, _)| lower.contains(phrase));
        let named = look_up(TEXT_BY_NAME, last).or_else(|| look_up(TEXT_BY_NAME, &name.concat()));
        match (named, layout) {
            (None | Some(Self::Moment(..)), Some(&(_, role))) => role,
            (Some(role), _) => role,
            _ if is_in("query statement q", last) && mentions("sql select sqlite") => Self::Sql,
            _ if last == "pattern" && !mentions("regex regular") => Self::Like("*"),
            // A description says what it is about in its first few words.
            _ => described
                .iter()
                .take(5)
                .find_map(|word| match word.as_str() {
                    "url" | "uri" => Some(Self::Url),
                    "host" | "hostname" | "domain" => Some(Self::Host),
                    "ip" => Some(Self::Ipv4),
                    "email" if mentions("address") => Some(Self::Email),
                    "timezone" => Some(Self::Like("UTC")),
                    "path" | "directory" => Some(Self::Path),
                    "json" => Some(Self::Like("{}")),
                    _ => None,
                })
                .unwrap_or(Self::Free),
        }
    }

    pub fn of_number(name: &str, description: &str) -> Self {
        let (name, described) = (words(name), prose_words(description));
        let is_named = |list: &str| name.iter().any(|word| is_in(list, word));
        let mentions = |list: &str| is_named(list) || described.iter().any(|w| is_in(list, w));
        let in_millis = mentions("ms milli millisecond msec");
        let is_unit = is_named("second sec ms milli millisecond");
        // The length of a meeting or of a loan is data, not a wait.
        let is_calendar = mentions("minute hour day week month") && !mentions("second sleep wait delay pause");
        if is_named("timeout deadline ttl") {
            Self::Timeout { in_millis }
        } else if is_calendar && !in_millis && is_named("duration interval") {
            Self::Free
        } else if is_named("duration delay sleep wait interval pause")
            || is_unit && (name.len() == 1 || mentions("duration delay sleep wait pause"))
        {
            Self::Wait { in_millis }
        } else {
            name.iter().rev().find_map(|word| look_up(NUMBER_BY_NAME, word)).unwrap_or(Self::Free)
        }
    }

    /// Whether a value could send the server's traffic somewhere.
    pub fn is_address(self) -> bool {
        matches!(self, Self::Url | Self::Host | Self::Email | Self::Ipv4 | Self::Ipv6)
    }
}

fn look_up(table: &[(&str, Role)], word: &str) -> Option<Role> {
    table.iter().find(|(list, _)| is_in(list, word)).map(|&(_, role)| role)
}

pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|each| each == word)
}

/// The words of a name, in lower case and singular: `ticketIds` gives `ticket`, `id`.
pub(super) fn words(name: &str) -> Vec<String> {
    // What follows an acronym starts with the last capital, but not in `IDs` or `IPv4`.
    split(name, |rest| {
        let tail = rest.split(|it: char| !it.is_lowercase()).next();
        !matches!(tail, None | Some("" | "s" | "v"))
    })
}

/// The same for a sentence, where `SQLite` is one word.
fn prose_words(text: &str) -> Vec<String> {
    split(text, |_| false)
}

/// `ends_acronym` is shown the text after each capital that follows another.
fn split(text: &str, ends_acronym: impl Fn(&str) -> bool) -> Vec<String> {
    let mut words = vec![String::new()];
    let (mut previous, mut rest) = (' ', text.chars());
    while let Some(c) = rest.next() {
        if c.is_alphabetic() {
            let starts_a_word = || previous.is_lowercase() || previous.is_uppercase() && ends_acronym(rest.as_str());
            if !previous.is_alphabetic() || c.is_uppercase() && starts_a_word() {
                words.push(String::new());
            }
            words.last_mut().expect("there is always a word").extend(c.to_lowercase());
        }
        previous = c;
    }
    words.into_iter().filter(|word| !word.is_empty()).map(singular).collect()
}

fn singular(mut word: String) -> String {
    if word.len() > 4 && word.ends_with("ies") {
        word.replace_range(word.len() - 3.., "y");
    } else if word.ends_with("sses") {
        word.truncate(word.len() - 2);
    } else if word.len() > 2 && word.ends_with('s') && !word.ends_with("ss") {
        word.pop();
    }
    word
}
