//! What can be wrong with something that the client sends.

use std::fmt;

/// Worked out from the traffic alone, so that one rule judges cases, fuzzing and recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    NotUtf8,
    NotJson,
    /// Valid JSON that many parsers refuse: very deep, or with a lone surrogate or a repeated member.
    Unheld,
    BadEnvelope,
    UnstructuredParams,
    EmptyBatch,
    UnsupportedBatch,
    BadBatchMember,
    /// A request's method in a notification.
    NoId,
    UnknownMethod,
    IdInUse,
    BeforeInitialize,
    RepeatedInitialize,
    BadParams,
    /// `_meta` is wrong, which SDKs take for a part of the envelope.
    BadMeta,
    NoVersionInMeta,
    NoCapabilitiesInMeta,
    UnknownVersion,
    BadLogLevel,
    UndeclaredFeature,
    UnknownTool,
    UnknownPrompt,
    UnknownResource,
    NotAUri,
    UnknownCursor,
    InvalidArguments,
    MissingPromptArgument,
    InventedState,
    TamperedState,
    MovedState,
    ForeignOrigin,
    NarrowAccept,
    NoSession,
    EndedSession,
    UnknownSession,
    NoVersionHeader,
    WrongVersionHeader,
    NoMethodHeader,
    WrongMethodHeader,
    NoNameHeader,
    WrongNameHeader,
    IllegalNameHeader,
    NoParamHeader,
    WrongParamHeader,
    IllegalParamHeader,
    WrongTaskHeader,
}

use Flaw::*;

impl Flaw {
    /// A legal request for something that the server lacks or will not do. It is owed a reply.
    pub fn is_legal(self) -> bool {
        matches!(
            self,
            UnknownMethod
                | UnknownVersion
                | UndeclaredFeature
                | UnknownTool
                | UnknownPrompt
                | UnknownResource
                | UnknownCursor
                | InvalidArguments
                | MissingPromptArgument
        )
    }

    /// Input that has taken real servers down, which a server in production is spared.
    pub fn is_disruptive(self) -> bool {
        match self {
            UnknownMethod | InvalidArguments | IllegalNameHeader | IllegalParamHeader => true,
            _ => !self.is_legal() && !self.concerns_headers(),
        }
    }

    pub fn concerns_headers(self) -> bool {
        matches!(
            self,
            ForeignOrigin
                | NarrowAccept
                | NoSession
                | EndedSession
                | UnknownSession
                | NoVersionHeader
                | WrongVersionHeader
                | NoMethodHeader
                | WrongMethodHeader
                | NoNameHeader
                | WrongNameHeader
                | IllegalNameHeader
                | NoParamHeader
                | WrongParamHeader
                | IllegalParamHeader
                | WrongTaskHeader
        )
    }

    pub fn concerns_the_envelope(self) -> bool {
        self.hides_the_id() || matches!(self, UnstructuredParams | NoId | UnknownMethod)
    }

    /// The request may name a tool, prompt or resource that does not exist.
    pub fn concerns_a_name(self) -> bool {
        matches!(self, UnknownTool | UnknownPrompt | UnknownResource | NotAUri | UndeclaredFeature)
    }

    /// The server need not be able to tell the request's id.
    pub fn hides_the_id(self) -> bool {
        matches!(self, NotUtf8 | NotJson | Unheld | BadEnvelope | EmptyBatch | UnsupportedBatch | BadBatchMember)
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            NotUtf8 => "invalid UTF-8",
            NotJson => "invalid JSON",
            Unheld => "JSON that parsers differ on",
            BadEnvelope => "an invalid request object",
            UnstructuredParams => "params that are not an object",
            EmptyBatch => "an empty batch",
            UnsupportedBatch => "a batch outside 2025-03-26",
            BadBatchMember => "a batch with an invalid member",
            NoId => "a request without an id",
            UnknownMethod => "an unknown method",
            IdInUse => "an id that is in use",
            BeforeInitialize => "a request before initialize",
            RepeatedInitialize => "a second initialize",
            BadParams => "invalid params",
            BadMeta => "an invalid _meta",
            NoVersionInMeta => "no protocol version in _meta",
            NoCapabilitiesInMeta => "no client capabilities in _meta",
            UnknownVersion => "an unknown protocol version",
            BadLogLevel => "an unknown log level",
            UndeclaredFeature => "a feature that was not declared",
            UnknownTool => "an unknown tool",
            UnknownPrompt => "an unknown prompt",
            UnknownResource => "an unknown resource",
            NotAUri => "a malformed URI",
            UnknownCursor => "an unknown cursor",
            InvalidArguments => "invalid arguments",
            MissingPromptArgument => "a missing prompt argument",
            InventedState => "an invented requestState",
            TamperedState => "an altered requestState",
            MovedState => "another request's requestState",
            ForeignOrigin => "a foreign Origin",
            NarrowAccept => "an Accept header without both media types",
            NoSession => "no session id",
            EndedSession => "an ended session's id",
            UnknownSession => "an unknown session id",
            NoVersionHeader => "no MCP-Protocol-Version header",
            WrongVersionHeader => "a wrong MCP-Protocol-Version header",
            NoMethodHeader => "no Mcp-Method header",
            WrongMethodHeader => "a wrong Mcp-Method header",
            NoNameHeader => "no Mcp-Name header",
            WrongNameHeader => "a wrong Mcp-Name header",
            IllegalNameHeader => "illegal characters in Mcp-Name",
            WrongTaskHeader => "an Mcp-Name that is not the task id",
            NoParamHeader => "a missing Mcp-Param header",
            WrongParamHeader => "a wrong Mcp-Param header",
            IllegalParamHeader => "illegal characters in an Mcp-Param header",
        })
    }
}
