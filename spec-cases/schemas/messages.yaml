# The shape of every MCP message, in all revisions. docs/message-schemas.md explains the notation.

methods:
  # Lifecycle and utilities
  initialize until 2025-11-25:
    shape: InitializeRequest
    from: [client]
    params: {(extends): RequestParams, protocolVersion: string, capabilities: ClientCapabilities, clientInfo: Implementation}
    result: InitializeResult
  notifications/initialized until 2025-11-25:
    {shape: InitializedNotification, from: [client], "params?": bareNotification}
  server/discover since 2026-07-28:
    {shape: DiscoverRequest, from: [client], params: RequestParams, result: DiscoverResult}
  ping until 2025-11-25:
    {shape: PingRequest, from: [client, server], "params?": bareRequest, result: EmptyResult}
  notifications/cancelled:
    shape: CancelledNotification
    from: [client, server]
    params:
      (extends): NotificationParams
      requestId: RequestId
      requestId? only 2025-11-25: RequestId
      reason?: string
  notifications/progress:
    shape: ProgressNotification
    from: [client until 2025-11-25, server]
    params:
      (extends): NotificationParams
      progressToken: ProgressToken
      progress: number
      total?: number
      message? since 2025-03-26: string
  logging/setLevel until 2025-11-25:
    shape: SetLevelRequest
    from: [client]
    params: {(extends): RequestParams, level: LoggingLevel}
    result: EmptyResult
  notifications/message:
    shape: LoggingMessageNotification
    from: [server]
    params:
      (extends): NotificationParams
      level: LoggingLevel
      logger?: string
      data: any
  completion/complete:
    shape: CompleteRequest
    from: [client]
    params:
      (extends): RequestParams
      ref: PromptReference | ResourceReference | ResourceTemplateReference
      argument: {name: string, value: string}
      context? since 2025-06-18:
        arguments?: {(each): string}
    result: CompleteResult
  subscriptions/listen since 2026-07-28:
    shape: SubscriptionsListenRequest
    from: [client]
    params: {(extends): RequestParams, notifications: SubscriptionFilter}
    result: SubscriptionsListenResult
  notifications/subscriptions/acknowledged since 2026-07-28:
    shape: SubscriptionsAcknowledgedNotification
    from: [server]
    params: {(extends): NotificationParams, notifications: SubscriptionFilter}

  # Tools
  tools/list:
    {shape: ListToolsRequest, from: [client], (extends): listing, result: ListToolsResult}
  tools/call:
    shape: CallToolRequest
    from: [client]
    params:
      (extends): RequestParams retry taskable
      name: string
      arguments?: object
    result: CallToolResult
  notifications/tools/list_changed:
    {shape: ToolListChangedNotification, from: [server], "params?": bareNotification}

  # Prompts
  prompts/list:
    {shape: ListPromptsRequest, from: [client], (extends): listing, result: ListPromptsResult}
  prompts/get:
    shape: GetPromptRequest
    from: [client]
    params:
      (extends): RequestParams retry
      name: string
      arguments?: {(each): string}
    result: GetPromptResult
  notifications/prompts/list_changed:
    {shape: PromptListChangedNotification, from: [server], "params?": bareNotification}

  # Resources
  resources/list:
    {shape: ListResourcesRequest, from: [client], (extends): listing, result: ListResourcesResult}
  resources/templates/list:
    {shape: ListResourceTemplatesRequest, from: [client], (extends): listing, result: ListResourceTemplatesResult}
  resources/read:
    shape: ReadResourceRequest
    from: [client]
    params: {(extends): RequestParams retry, uri: string}
    result: ReadResourceResult
  resources/subscribe until 2025-11-25:
    {shape: SubscribeRequest, from: [client], params: {(extends): RequestParams, uri: string}, result: EmptyResult}
  resources/unsubscribe until 2025-11-25:
    {shape: UnsubscribeRequest, from: [client], params: {(extends): RequestParams, uri: string}, result: EmptyResult}
  notifications/resources/updated:
    {shape: ResourceUpdatedNotification, from: [server], params: {(extends): NotificationParams, uri: string}}
  notifications/resources/list_changed:
    {shape: ResourceListChangedNotification, from: [server], "params?": bareNotification}

  # What a server asks of its client
  roots/list:
    shape: ListRootsRequest
    from: [server]
    params?: bareRequest
    params? since 2026-07-28: meta
    result: ListRootsResult
  notifications/roots/list_changed until 2025-11-25:
    {shape: RootsListChangedNotification, from: [client], "params?": bareNotification}
  sampling/createMessage:
    shape: CreateMessageRequest
    from: [server]
    params:
      (extends): inputParams
      messages: SamplingMessage[]
      maxTokens: integer
      modelPreferences?: ModelPreferences
      systemPrompt?: string
      includeContext?: [none, thisServer, allServers]
      temperature?: number
      stopSequences?: string[]
      metadata?: object
      tools? since 2025-11-25: Tool[]
      toolChoice? since 2025-11-25:
        mode?: [auto, required, none]
    result: CreateMessageResult
  elicitation/create since 2025-06-18:
    shape: ElicitRequest
    from: [server]
    params: form
    params since 2025-11-25: ElicitRequestFormParams | ElicitRequestURLParams
    result: ElicitResult
  notifications/elicitation/complete only 2025-11-25:
    {shape: ElicitationCompleteNotification, from: [server], params: {elicitationId: string}}

  # Tasks
  tasks/get only 2025-11-25:
    {shape: GetTaskRequest, from: [client, server], params: {taskId: string}, result: GetTaskResult}
  tasks/result only 2025-11-25:
    {shape: GetTaskPayloadRequest, from: [client, server], params: {taskId: string}, result: GetTaskPayloadResult}
  tasks/cancel only 2025-11-25:
    {shape: CancelTaskRequest, from: [client, server], params: {taskId: string}, result: CancelTaskResult}
  tasks/list only 2025-11-25:
    {shape: ListTasksRequest, from: [client, server], (extends): listing, result: ListTasksResult}
  notifications/tasks/status only 2025-11-25:
    {shape: TaskStatusNotification, from: [client, server], params: {(extends): NotificationParams Task}}

types:
  # Envelopes. The compiler puts each method in one of the first three.
  requestEnvelope since 2025-11-25: {jsonrpc: ["2.0"], id: RequestId}
  serverRequestEnvelope only 2025-11-25: requestEnvelope # later ones travel inside a result
  notificationEnvelope since 2025-11-25: {jsonrpc: ["2.0"]}
  RequestId: string | integer
  ProgressToken: string | integer

  # Errors
  Error since 2025-11-25:
    code: integer
    message: string
    data?: any
  JSONRPCErrorResponse since 2025-11-25:
    jsonrpc: ["2.0"]
    id?: RequestId
    error: Error
  URLElicitationRequiredError only 2025-11-25:
    (extends): JSONRPCErrorResponse
    error:
      (extends): Error
      code: [-32042]
      data:
        elicitations: ElicitRequestURLParams[]
  HeaderMismatchError since 2026-07-28:
    (extends): JSONRPCErrorResponse
    error: {(extends): Error, code: [-32020]}
  MissingRequiredClientCapabilityError since 2026-07-28:
    (extends): JSONRPCErrorResponse
    error: {(extends): Error, code: [-32021], data: {requiredCapabilities: ClientCapabilities}}
  UnsupportedProtocolVersionError since 2026-07-28:
    (extends): JSONRPCErrorResponse
    error:
      (extends): Error
      code: [-32022]
      data:
        requested: string
        supported: string[]

  # Parts of params
  bareRequest:
    _meta?:
      progressToken?: ProgressToken
    _meta since 2026-07-28: RequestMetaObject
  RequestParams since 2025-11-25: bareRequest
  RequestMetaObject since 2026-07-28:
    io.modelcontextprotocol/protocolVersion: string
    io.modelcontextprotocol/clientCapabilities: ClientCapabilities
    io.modelcontextprotocol/clientInfo?: Implementation
    io.modelcontextprotocol/logLevel?: LoggingLevel
    progressToken?: ProgressToken
  bareNotification:
    _meta?: object
    _meta? since 2026-07-28:
      io.modelcontextprotocol/subscriptionId?: RequestId
  NotificationParams since 2025-11-25: bareNotification
  page:
    (extends): RequestParams
    cursor?: string
  listing:
    params?: page
    params since 2026-07-28: page
  retry since 2026-07-28:
    inputResponses?: InputResponses
    requestState?: string
  taskable only 2025-11-25:
    task?:
      ttl?: integer
  inputParams only 2025-11-25: {(extends): RequestParams taskable}

  # Parts of results
  Result:
    _meta?: object
    _meta? since 2026-07-28: ResultMetaObject
    resultType since 2026-07-28: string
  ResultMetaObject since 2026-07-28:
    io.modelcontextprotocol/serverInfo?: Implementation
  EmptyResult: Result
  PaginatedResult:
    (extends): Result
    nextCursor?: string
  CacheableResult since 2026-07-28:
    (extends): Result
    ttlMs: integer 0..
    cacheScope: [public, private]

  # Parts of things
  meta:
    _meta? since 2025-06-18: object
  named:
    name: string
    title? since 2025-06-18: string
  presented:
    (extends): named
    description?: string
    icons? since 2025-11-25: Icon[]
  annotated:
    (extends): meta
    annotations?:
      audience?: Role[]
      priority?: number 0..1
      lastModified? since 2025-06-18: string
  Icon since 2025-11-25:
    src: string
    mimeType?: string
    sizes?: string[]
    theme?: [light, dark]
  Role: [user, assistant]
  LoggingLevel: [debug, info, notice, warning, error, critical, alert, emergency]

  # Lifecycle
  Implementation:
    (extends): named
    version: string
    description? since 2025-11-25: string
    icons? since 2025-11-25: Icon[]
    websiteUrl? since 2025-11-25: string
  changing:
    listChanged?: boolean
  extensible:
    experimental?: {(each): object}
    extensions? since 2026-07-28: {(each): object}
  ClientCapabilities:
    (extends): extensible
    roots?: changing
    roots? since 2026-07-28: object
    sampling?:
      context? since 2025-11-25: object
      tools? since 2025-11-25: object
    elicitation? since 2025-06-18:
      form? since 2025-11-25: object
      url? since 2025-11-25: object
    tasks? only 2025-11-25:
      list?: object
      cancel?: object
      requests?:
        sampling?:
          createMessage?: object
        elicitation?:
          create?: object
  ServerCapabilities:
    (extends): extensible
    logging?: object
    completions? since 2025-03-26: object
    tools?: changing
    prompts?: changing
    resources?:
      (extends): changing
      subscribe?: boolean
    tasks? only 2025-11-25:
      list?: object
      cancel?: object
      requests?:
        tools?:
          call?: object
  InitializeResult until 2025-11-25:
    (extends): Result
    protocolVersion: string
    capabilities: ServerCapabilities
    serverInfo: Implementation
    instructions?: string
  DiscoverResult since 2026-07-28:
    (extends): CacheableResult
    supportedVersions: string[]
    capabilities: ServerCapabilities
    instructions?: string
  SubscriptionFilter since 2026-07-28:
    toolsListChanged?: boolean
    promptsListChanged?: boolean
    resourcesListChanged?: boolean
    resourceSubscriptions?: string[]
  SubscriptionsListenResult since 2026-07-28:
    (extends): Result
    _meta: {(extends): ResultMetaObject, io.modelcontextprotocol/subscriptionId: RequestId}

  # Content
  TextContent: {(extends): annotated, type: [text], text: string}
  ImageContent: {(extends): annotated, type: [image], data: string, mimeType: string}
  AudioContent since 2025-03-26: {(extends): annotated, type: [audio], data: string, mimeType: string}
  ResourceLink since 2025-06-18: {(extends): Resource, type: [resource_link]}
  EmbeddedResource: {(extends): annotated, type: [resource], resource: contents}
  block: TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource
  ContentBlock since 2025-06-18: block

  # Tools
  objectSchema:
    type: [object]
    $schema? since 2025-11-25: string
    properties? until 2025-11-25: {(each): object}
    required? until 2025-11-25: string[]
  Tool:
    (extends): presented meta
    inputSchema: objectSchema
    outputSchema? since 2025-06-18: objectSchema
    outputSchema? since 2026-07-28:
      $schema?: string
    annotations? since 2025-03-26:
      title?: string
      readOnlyHint?: boolean
      destructiveHint?: boolean
      idempotentHint?: boolean
      openWorldHint?: boolean
    execution? only 2025-11-25:
      taskSupport?: [forbidden, optional, required]
  ListToolsResult:
    (extends): PaginatedResult CacheableResult
    tools: Tool[]
  toolOutput:
    content: block[]
    isError?: boolean
    structuredContent? since 2025-06-18: object
    structuredContent? since 2026-07-28: any
  CallToolResult: {(extends): Result toolOutput}

  # Prompts and completion
  Prompt:
    (extends): presented meta
    arguments?: PromptArgument[]
  PromptArgument:
    (extends): named
    description?: string
    required?: boolean
  PromptMessage: {role: Role, content: block}
  ListPromptsResult:
    (extends): PaginatedResult CacheableResult
    prompts: Prompt[]
  GetPromptResult:
    (extends): Result
    description?: string
    messages: PromptMessage[]
  PromptReference: {(extends): named, type: [ref/prompt]}
  ResourceReference until 2025-03-26: {type: [ref/resource], uri: string}
  ResourceTemplateReference since 2025-06-18: {type: [ref/resource], uri: string}
  CompleteResult:
    (extends): Result
    completion:
      values: string[]
      values since 2026-07-28: string[] ..100
      total?: integer
      hasMore?: boolean

  # Resources
  Resource:
    (extends): presented annotated
    uri: string
    mimeType?: string
    size?: integer
  ResourceTemplate:
    (extends): presented annotated
    uriTemplate: string
    mimeType?: string
  ResourceContents:
    (extends): meta
    uri: string
    mimeType?: string
  TextResourceContents: {(extends): ResourceContents, text: string}
  BlobResourceContents: {(extends): ResourceContents, blob: string}
  contents: TextResourceContents | BlobResourceContents
  ListResourcesResult:
    (extends): PaginatedResult CacheableResult
    resources: Resource[]
  ListResourceTemplatesResult:
    (extends): PaginatedResult CacheableResult
    resourceTemplates: ResourceTemplate[]
  ReadResourceResult:
    (extends): Result CacheableResult
    contents: contents[]

  # Input requested inside a result
  InputRequest since 2026-07-28: CreateMessageRequest | ListRootsRequest | ElicitRequest
  InputRequests since 2026-07-28: {(each): InputRequest}
  InputResponse since 2026-07-28: CreateMessageResult | ListRootsResult | ElicitResult
  InputResponses since 2026-07-28: {(each): InputResponse}
  InputRequiredResult since 2026-07-28:
    (extends): Result
    inputRequests?: InputRequests
    requestState?: string

  # Roots
  Root:
    (extends): meta
    uri: string
    name?: string
  ListRootsResult:
    _meta? until 2025-11-25: object
    roots: Root[]

  # Sampling
  ToolUseContent since 2025-11-25: {(extends): meta, type: [tool_use], id: string, name: string, input: object}
  ToolResultContent since 2025-11-25: {(extends): meta toolOutput, type: [tool_result], toolUseId: string}
  samplingBlock: TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent
  SamplingMessage:
    _meta? since 2025-11-25: object
    role: Role
    content: samplingBlock
    content since 2025-11-25: samplingBlock | samplingBlock[]
  ModelHint:
    name?: string
  ModelPreferences:
    hints?: ModelHint[]
    costPriority?: number 0..1
    speedPriority?: number 0..1
    intelligencePriority?: number 0..1
  CreateMessageResult:
    (extends): SamplingMessage
    _meta?: object
    model: string
    stopReason?: string

  # Elicitation
  form since 2025-06-18:
    message: string
    requestedSchema:
      $schema? since 2025-11-25: string
      type: [object]
      properties: {(each): PrimitiveSchemaDefinition}
      required?: string[]
  ElicitRequestFormParams since 2025-11-25:
    (extends): inputParams form
    mode?: [form]
  ElicitRequestURLParams since 2025-11-25:
    (extends): inputParams
    mode: [url]
    message: string
    url: string
    elicitationId only 2025-11-25: string
  ElicitResult since 2025-06-18:
    _meta? until 2025-11-25: object
    action: [accept, decline, cancel]
    content?:
      (each): string | number | boolean
      (each) since 2025-11-25: string | number | boolean | string[]
  PrimitiveSchemaDefinition since 2025-06-18: StringSchema | NumberSchema | BooleanSchema | EnumSchema
  field:
    title?: string
    description?: string
  textField:
    (extends): field
    type: [string]
    default? since 2025-11-25: string
  StringSchema since 2025-06-18:
    (extends): textField
    minLength?: integer
    maxLength?: integer
    format?: [email, uri, date, date-time]
  NumberSchema since 2025-06-18:
    (extends): field
    type: [number, integer]
    minimum?: number
    maximum?: number
    default? since 2025-11-25: number
  BooleanSchema since 2025-06-18:
    (extends): field
    type: [boolean]
    default?: boolean
  EnumSchema since 2025-06-18: namedChoice | SingleSelectEnumSchema | MultiSelectEnumSchema
  SingleSelectEnumSchema since 2025-11-25: plainChoice | titledChoice
  MultiSelectEnumSchema since 2025-11-25: plainChoices | titledChoices
  option: {const: string, title: string}
  plainChoice:
    (extends): textField
    enum: string[]
  namedChoice:
    (extends): plainChoice
    enumNames?: string[]
  titledChoice:
    (extends): textField
    oneOf: option[]
  listField:
    (extends): field
    type: [array]
    minItems?: integer
    maxItems?: integer
    default?: string[]
  plainChoices:
    (extends): listField
    items:
      type: [string]
      enum: string[]
  titledChoices:
    (extends): listField
    items:
      anyOf: option[]

  # Tasks
  Task only 2025-11-25:
    taskId: string
    status: [working, input_required, completed, failed, cancelled]
    statusMessage?: string
    createdAt: string
    lastUpdatedAt: string
    ttl: integer | null
    pollInterval?: integer
  CreateTaskResult only 2025-11-25: {(extends): Result, task: Task}
  GetTaskResult only 2025-11-25: {(extends): Result Task}
  GetTaskPayloadResult only 2025-11-25: Result
  CancelTaskResult only 2025-11-25: {(extends): Result Task}
  ListTasksResult only 2025-11-25:
    (extends): PaginatedResult
    tasks: Task[]
