# What `buf breaking` refuses: any change that breaks the wire, JSON or generated code.
version: v2
breaking:
  use: [FILE]
