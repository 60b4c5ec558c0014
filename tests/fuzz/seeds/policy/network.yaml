allow: [a.example, "*.b.example:22", 10.0.0.0/8]
deny: ["[2001:db8::1]:*"]
secret: KEY@a.example
publish: 0:80
network_policies:
  api:
    name: api
    binaries: [{path: /usr/bin/*, harness: true}]
    endpoints:
      - {host: c.example, ports: [80, 443], access: read-only, allow_encoded_slash: true}
      - {port: 22, allowed_ips: [10.0.0.0/8], protocol: tcp, tls: skip}
      - host: "**.d.example"
        port: 443
        path: /v1/**
        protocol: rest
        enforcement: enforce
        rules:
          - allow: {method: GET, path: /v1/*, query: {a: b*, c: {any: [d, e]}}}
        deny_rules:
          - {method: "*", path: /v1/%61}
