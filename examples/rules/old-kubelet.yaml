# Moves pods from nodes with an old kubelet to those with a newer one.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: old-kubelet
    pluginConfig:
      - name: RemovePodsMatching
        args:
          expression: node.status.nodeInfo.kubeletVersion.matches('^v1[.]3[0-2][.]')
          destination: int(node.status.nodeInfo.kubeletVersion.split('.')[1]) >= 33
          reason: its kubelet is older than 1.33
    plugins:
      deschedule: {enabled: [RemovePodsMatching]}
