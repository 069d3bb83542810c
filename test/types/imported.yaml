apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mice.example.com
spec:
  group: example.com
  scope: Cluster
  names: { kind: Mouse, plural: mice }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec, metadata]
          properties:
            metadata: { type: object }
            spec:
              type: object
              required: [colour]
              properties:
                colour: { type: string, enum: [white, brown], description: Of its fur. }
                port: { x-kubernetes-int-or-string: true }
                owner: { type: string, nullable: true }
                weights: { type: object, additionalProperties: { type: number } }
                litters: { type: array, maxItems: 2, items: { type: integer } }
                extra: { type: object, x-kubernetes-preserve-unknown-fields: true }
