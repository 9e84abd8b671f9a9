name: nats
runtime: yaml
description: NATS accounts, streams and credentials from one policy

# The state, which holds the keys, is in out/.pulumi. For any stack but `local`, set PULUMI_BACKEND_URL to a backend
# that your team shares and backs up.
backend:
  # Without `metadata=skip`, a kill can leave a side file empty, and Pulumi then fails to open the state.
  url: file://../out?create_dir=true&metadata=skip

plugins:
  providers:
    - name: provision
      path: plugin

# What a stack may set in Pulumi.<stack>.yaml. Paths are from this folder; an empty text means "not set".
config:
  policy: {type: string, default: "../policies/virtufin.yaml"}
  local: {type: boolean, default: false} # Runs a server of its own, on loopback.
  port: {type: integer, default: 0} # Of that server. 0: the last one used, or 4222, or any that is free.
  servers: {type: array, items: {type: string}, default: []} # With none, `up` only writes the files.
  clientServers: {type: array, items: {type: string}, default: []} # If the services use other addresses.
  ca: {type: string, default: ""} # The PEM file of a private authority.
  replicas: {type: integer, default: 1}
  storage: {type: string, default: ""} # The most that each stream may hold over all replicas, such as 50GiB.
  credentialLifetime: {type: string, default: ""} # Such as 90d. An `up` after half of it renews them.
  namespace: {type: string, default: default}
  services: {type: array, items: {type: string}, default: [everyone]} # The services and roles that run here.
  discard: {type: array, items: {type: string}, default: []} # Streams and services whose messages may be lost.
  protect: {type: boolean, default: true} # Makes `pulumi destroy` refuse.
  signingKey: {type: string, default: ""} # For an existing operator. Set both with --secret.
  systemCreds: {type: string, default: ""}

resources:
  nats:
    type: provision:Deployment
    properties:
      policy: ${policy}
      local: ${local}
      port: ${port}
      servers: ${servers}
      clientServers: ${clientServers}
      ca: ${ca}
      replicas: ${replicas}
      storage: ${storage}
      credentialLifetime: ${credentialLifetime}
      namespace: ${namespace}
      services: ${services}
      discard: ${discard}
      protect: ${protect}
      signingKey: ${signingKey}
      systemCreds: ${systemCreds}

outputs:
  url: ${nats.url}
