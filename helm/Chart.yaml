apiVersion: v2
name: bulkhead
description: Runs untrusted code for AI agents, each job in a fresh microVM
version: 0.1.0
appVersion: 0.1.0
# For sidecars, and for AppArmor in a security context.
kubeVersion: ">=1.30.0-0"
