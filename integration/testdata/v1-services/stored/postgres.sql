SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tide;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE tide.workflow_commits (
    invocation bigint NOT NULL,
    first_position bigint NOT NULL,
    last_position bigint NOT NULL,
    entries text NOT NULL
);
CREATE TABLE tide.workflow_format (
    version integer NOT NULL
);
CREATE TABLE tide.workflow_invocations (
    serial bigint NOT NULL,
    id text NOT NULL,
    workflow text NOT NULL,
    due_at bigint,
    record text NOT NULL
);
ALTER TABLE tide.workflow_invocations ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME tide.workflow_invocations_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO tide.workflow_commits VALUES (1, 1, 3, '[{"op":"op_console","result":{"level":"log","message":"ordering\n"},"is_error":false,"at":1798580674936},{"op":"op_step_begin","result":{"step":"draft"},"is_error":false,"name":"draft","at":1798580674936},{"op":"op_step_retry","result":{"step":"draft","error":{"name":"Error","message":"again","stack":"Error: again\n    at step.retries (main.ts:10:30)"}},"is_error":true,"name":"draft","ref":2,"at":1798580674936}]');
INSERT INTO tide.workflow_commits VALUES (1, 4, 8, '[{"op":"op_console","result":{"level":"log","message":"drafting\n"},"is_error":false,"within":2,"at":1798580675037},{"op":"op_step_begin","result":{"step":"write"},"is_error":false,"name":"write","within":2,"at":1798580675037},{"op":"op_write_file","result":null,"is_error":false,"name":"order.txt","within":2,"at":1798580675037},{"op":"op_step_complete","result":{"step":"write"},"is_error":false,"name":"write","within":2,"at":1798580675037},{"op":"op_step_complete","result":{"step":"draft","value":0.16802755407603498},"is_error":false,"name":"draft","args":[{"op":"write","path":"/order.txt","data":"MiDDlyB0ZWE="}],"ref":2,"at":1798580675037}]');
INSERT INTO tide.workflow_commits VALUES (1, 9, 9, '[{"op":"op_step_begin","result":{"step":"clock"},"is_error":false,"name":"clock","at":1798580675039}]');
INSERT INTO tide.workflow_commits VALUES (1, 10, 10, '[{"op":"op_step_complete","result":{"step":"clock","value":1798580674792},"is_error":false,"name":"clock","ref":9,"at":1798580675039}]');
INSERT INTO tide.workflow_commits VALUES (1, 11, 12, '[{"op":"op_step_begin","result":{"step":"discount"},"is_error":false,"name":"discount","at":1798580675043},{"op":"op_step_complete","result":{"step":"discount","error":{"name":"RangeError","message":"none left","stack":"RangeError: none left\n    at main.ts:15:65"}},"is_error":true,"name":"discount","ref":11,"at":1798580675043}]');
INSERT INTO tide.workflow_commits VALUES (1, 13, 13, '[{"op":"op_write_file_bytes","result":null,"is_error":false,"name":"seal","at":1798580675044}]');
INSERT INTO tide.workflow_commits VALUES (1, 14, 14, '[{"op":"op_set_timeout","result":null,"is_error":false,"args":{"ms":1,"until":1798580675046},"at":1798580675045}]');
INSERT INTO tide.workflow_commits VALUES (1, 15, 15, '[{"op":"op_timer_fired","result":null,"is_error":false,"ref":14,"at":1798580675046}]');
INSERT INTO tide.workflow_commits VALUES (1, 16, 16, '[{"op":"op_hitl_wait","result":{"taskId":"task-56ac77ac4f6b5e9f-0","ordinal":0},"is_error":false,"args":{"title":"Order tea?"},"at":1798580675047}]');
INSERT INTO tide.workflow_commits VALUES (2, 1, 3, '[{"op":"op_console","result":{"level":"log","message":"ordering\n"},"is_error":false,"at":1798580676261},{"op":"op_step_begin","result":{"step":"draft"},"is_error":false,"name":"draft","at":1798580676261},{"op":"op_step_retry","result":{"step":"draft","error":{"name":"Error","message":"again","stack":"Error: again\n    at step.retries (main.ts:10:30)"}},"is_error":true,"name":"draft","ref":2,"at":1798580676261}]');
INSERT INTO tide.workflow_commits VALUES (2, 4, 8, '[{"op":"op_console","result":{"level":"log","message":"drafting\n"},"is_error":false,"within":2,"at":1798580676359},{"op":"op_step_begin","result":{"step":"write"},"is_error":false,"name":"write","within":2,"at":1798580676359},{"op":"op_write_file","result":null,"is_error":false,"name":"order.txt","within":2,"at":1798580676359},{"op":"op_step_complete","result":{"step":"write"},"is_error":false,"name":"write","within":2,"at":1798580676359},{"op":"op_step_complete","result":{"step":"draft","value":0.42990202916996734},"is_error":false,"name":"draft","args":[{"op":"write","path":"/order.txt","data":"MiDDlyB0ZWE="}],"ref":2,"at":1798580676359}]');
INSERT INTO tide.workflow_commits VALUES (2, 9, 10, '[{"op":"op_step_begin","result":{"step":"clock"},"is_error":false,"name":"clock","at":1798580676361},{"op":"op_step_complete","result":{"step":"clock","value":1798580676110},"is_error":false,"name":"clock","ref":9,"at":1798580676361}]');
INSERT INTO tide.workflow_commits VALUES (2, 11, 12, '[{"op":"op_step_begin","result":{"step":"discount"},"is_error":false,"name":"discount","at":1798580676365},{"op":"op_step_complete","result":{"step":"discount","error":{"name":"RangeError","message":"none left","stack":"RangeError: none left\n    at main.ts:15:65"}},"is_error":true,"name":"discount","ref":11,"at":1798580676365}]');
INSERT INTO tide.workflow_commits VALUES (2, 13, 13, '[{"op":"op_write_file_bytes","result":null,"is_error":false,"name":"seal","at":1798580676367}]');
INSERT INTO tide.workflow_commits VALUES (2, 14, 14, '[{"op":"op_set_timeout","result":null,"is_error":false,"args":{"ms":1,"until":1798580676371},"at":1798580676370}]');
INSERT INTO tide.workflow_commits VALUES (2, 15, 15, '[{"op":"op_timer_fired","result":null,"is_error":false,"ref":14,"at":1798580676372}]');
INSERT INTO tide.workflow_commits VALUES (2, 16, 16, '[{"op":"op_hitl_wait","result":{"taskId":"task-ac1ba41838623e3b-0","ordinal":0},"is_error":false,"args":{"title":"Order tea?"},"at":1798580676374}]');
INSERT INTO tide.workflow_format VALUES (1);
INSERT INTO tide.workflow_invocations OVERRIDING SYSTEM VALUE VALUES (1, 'typed', '', NULL, '{"version":1,"invocationId":"typed","file":"/mnt/workflows/order/main.ts","startedAt":"2026-12-29T21:44:34.792Z","seed":[2681807615,2043009884,882250665,1761025569],"status":"waitingHuman","updatedAt":"2026-12-29T21:44:35.067Z","givenInput":{"item":"tea"},"input":{"item":"tea","count":2},"waits":[{"taskId":"task-56ac77ac4f6b5e9f-0","ordinal":0,"request":{"title":"Order tea?"}}]}');
INSERT INTO tide.workflow_invocations OVERRIDING SYSTEM VALUE VALUES (2, 'served', 'order', NULL, '{"version":1,"invocationId":"served","workflow":"order","file":"/mnt/workflows/order/main.ts","startedAt":"2026-12-29T21:44:36.11Z","seed":[1149241453,3341039986,1964402130,498398536],"status":"waitingHuman","updatedAt":"2026-12-29T21:44:36.388Z","givenInput":{"item":"tea"},"input":{"item":"tea","count":2},"waits":[{"taskId":"task-ac1ba41838623e3b-0","ordinal":0,"request":{"title":"Order tea?"}}]}');
SELECT pg_catalog.setval('tide.workflow_invocations_serial_seq', 2, true);
ALTER TABLE ONLY tide.workflow_commits
    ADD CONSTRAINT workflow_commits_pkey PRIMARY KEY (invocation, first_position);
ALTER TABLE ONLY tide.workflow_invocations
    ADD CONSTRAINT workflow_invocations_id_key UNIQUE (id);
ALTER TABLE ONLY tide.workflow_invocations
    ADD CONSTRAINT workflow_invocations_pkey PRIMARY KEY (serial);
CREATE INDEX workflow_invocations_due ON tide.workflow_invocations USING btree (due_at) WHERE (due_at IS NOT NULL);
ALTER TABLE ONLY tide.workflow_commits
    ADD CONSTRAINT workflow_commits_invocation_fkey FOREIGN KEY (invocation) REFERENCES tide.workflow_invocations(serial) ON DELETE CASCADE;
