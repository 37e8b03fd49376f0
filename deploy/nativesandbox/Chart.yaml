apiVersion: v2
name: nativesandbox
description: Sandboxes for E2B's SDKs, functions and workflows, on many hosts
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
