tls_server_config:
  cert_file: "a.pem" # ours
  key_file: 'a.key'
  client_auth_type: RequireAndVerifyClientCert
  client_ca_file: ca.pem
http_server_config:
  http2: false
