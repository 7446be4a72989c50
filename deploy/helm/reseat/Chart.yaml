apiVersion: v2
name: reseat
description: A Kubernetes descheduler whose strategies are WebAssembly components
type: application
version: 0.1.0
appVersion: 0.1.0
